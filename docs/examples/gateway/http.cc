#include "docs/examples/gateway/http.h"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <ctime>

namespace gateway {
namespace {

namespace http = boost::beast::http;

constexpr size_t kHeaderMax = 16 << 10;

// A handler stays on its thread, so it may use a thread-local.
std::string_view Date() {
    thread_local std::time_t formatted_at;
    thread_local char text[32];
    std::tm parts{};
    if (const std::time_t now = std::time(nullptr); now != formatted_at) {
        std::strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
        formatted_at = now;
    }
    return text;
}

class Connection {
  public:
    Connection(xtc::stream &client, xtc::timeout idle) : client_(client), idle_(idle) {}

    // Returns whether the connection may have another request.
    bool ServeOne(const Router &route) {
        std::optional<std::string> header;
        try {
            header = client_.read_until("\r\n\r\n", idle_, kHeaderMax);
        } catch (const xtc::error &error) {
            if (error.code() != XTC_E_RANGE) {
                throw;
            }
            return Send({431, "The header is too large\n"}, false);
        }
        // Empty lines may come before a request (RFC 9112, 2.2).
        return header && (header->erase(0, header->find_first_not_of("\r\n")).empty() ||
                          Answer(*header, route));
    }

  private:
    bool Answer(const std::string &header, const Router &route) {
        http::request_parser<http::empty_body> parser;
        boost::system::error_code error;
        parser.header_limit(kHeaderMax);
        parser.put(boost::asio::buffer(header), error);
        const auto &request = parser.get();
        if (error || !parser.is_header_done()) {
            return Send({400, "The request is malformed\n"}, false);
        }
        const bool is_head = request.method() == http::verb::head;
        if (!is_head && request.method() != http::verb::get) {
            return Send({405, "Only GET and HEAD are served\n"}, false);
        }
        if (!parser.is_done() || request.count(http::field::transfer_encoding) != 0) {
            return Send({400, "A request may have no body\n"}, false);
        }
        const std::string_view target(request.target().data(), request.target().size());
        const Response response = route(target.substr(0, target.find('?')));
        return Send(response,
                    request.version() >= 11 && parser.keep_alive() && !xtc_server_draining(),
                    is_head);
    }

    // Returns `stays_open`.
    bool Send(const Response &response, bool stays_open, bool is_head = false) {
        const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
        std::string text;
        text.reserve(256 + response.body.size());
        text.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ");
        text.append(reason.data(), reason.size()).append("\r\nDate: ").append(Date());
        text.append("\r\nContent-Type: ").append(response.content_type);
        text.append("\r\nContent-Length: ").append(std::to_string(response.body.size()));
        text.append(response.status == 405 ? "\r\nAllow: GET, HEAD" : "");
        text.append(stays_open ? "\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
        client_.write(is_head ? text : text.append(response.body), idle_);
        return stays_open;
    }

    xtc::stream &client_;
    xtc::timeout idle_;
};

} // namespace

void ServeHttp(xtc::stream &client, xtc::timeout idle, const Router &route) {
    Connection connection(client, idle);
    while (client.await_request(idle) && connection.ServeOne(route)) {
    }
}

} // namespace gateway
