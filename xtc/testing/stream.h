// Streams as strings, and lambdas as a server's handlers.
#ifndef XTC_TESTING_STREAM_H
#define XTC_TESTING_STREAM_H

#include <string>
#include <utility>

#include "xtc/testing/checks.h"
#include "xtc/testing/runtime.h"
#include "xtc/testing/socket.h"

namespace xtc_test {

inline xtc_stream_t Connect(int port) {
    xtc_stream_t stream = 0;
    EXPECT_OK(xtc_stream_connect(kLoopback, port, nullptr, kPatience, &stream));
    return stream;
}

// The ends of a TCP connection, which belong to the calling process.
struct StreamPair {
    StreamPair() {
        Socket listener;
        int fd = -1;
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, listener.Out()));
        near = Connect(listener.Port());
        EXPECT_OK(xtc_net_accept_wait(listener, &fd, kPatience));
        EXPECT_OK(xtc_stream_from_fd(fd, &far));
    }

    xtc_stream_t near = 0, far = 0;
};

inline int Say(xtc_stream_t stream, std::string_view text, int64_t timeout_ns = kPatience) {
    return xtc_stream_write(stream, text.data(), text.size(), timeout_ns);
}

// These return the text, or the description of the error.
inline std::string Line(xtc_stream_t stream, int64_t timeout_ns = kPatience) {
    char line[64];
    size_t n = 0;
    const int rc = xtc_stream_read_until(stream, "\n", line, sizeof line, &n, timeout_ns);
    return rc == XTC_OK ? std::string(line, n) : xtc_strerror(rc);
}

inline std::string Rest(xtc_stream_t stream) {
    std::string all;
    char part[4096];
    for (size_t n = 1; n != 0; all.append(part, n)) {
        if (const int rc = xtc_stream_read(stream, part, sizeof part, &n, kPatience);
            rc != XTC_OK) {
            return xtc_strerror(rc);
        }
    }
    return all;
}

using Handler = std::function<void(xtc_stream_t)>;

inline void CallHandler(xtc_stream_t stream, void *handler) {
    (*static_cast<Handler *>(handler))(stream);
}

// It is stopped with no grace at the end of its scope.
class Server {
  public:
    explicit Server(Handler handler, const xtc_serve_opts_t &opts = {})
        : handler_(std::move(handler)) {
        EXPECT_OK(xtc_serve(&opts, CallHandler, &handler_, &server_));
        port = xtc_server_port(server_);
    }
    ~Server() { (void)xtc_server_stop(server_, 0); }
    Server(const Server &) = delete;
    Server &operator=(const Server &) = delete;

    operator xtc_server_t *() const { return server_; }

    int port = 0;

  private:
    Handler handler_;
    xtc_server_t *server_ = nullptr;
};

inline void EchoLines(xtc_stream_t stream) {
    char line[64];
    size_t n = 0;
    while (xtc_stream_read_until(stream, "\n", line, sizeof line, &n, XTC_FOREVER) == XTC_OK &&
           xtc_stream_write(stream, line, n, XTC_FOREVER) == XTC_OK) {
    }
}

} // namespace xtc_test

#endif
