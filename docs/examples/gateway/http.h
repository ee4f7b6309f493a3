// HTTP/1.1 on a stream, for GET and HEAD. Boost.Beast parses the requests.
#ifndef GATEWAY_HTTP_H
#define GATEWAY_HTTP_H

#include <functional>
#include <string>
#include <string_view>
#include <xtc.hpp>

namespace gateway {

struct Response {
    int status;
    std::string body;
    const char *content_type = "text/plain; charset=utf-8";
};

// It gets the path, without the query.
using Router = std::function<Response(std::string_view path)>;

// Answers requests until the client closes or is silent for `idle`, or the server stops. A client
// has as long to send each header, and to take each response.
void ServeHttp(xtc::stream &client, xtc::timeout idle, const Router &route);

} // namespace gateway

#endif
