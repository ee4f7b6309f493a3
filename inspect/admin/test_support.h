// A client of the admin socket, and what it is told of the history and the spans.
#ifndef XTC_INSPECT_ADMIN_TEST_SUPPORT_H
#define XTC_INSPECT_ADMIN_TEST_SUPPORT_H

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "inspect/admin/wire.h"
#include "xtc/testing/testing.h"

namespace xtc_test {

using Bytes = std::vector<uint8_t>;

inline Bytes Request(int op, uint64_t first = 0, uint64_t second = 0) {
    Bytes bytes(XTC__WIRE_REQUEST_BYTES);
    const xtc__wire_request request = {XTC__ASK_PROGRAM, {first, second}};
    xtc__wire_write_request(&request, bytes.data());
    bytes[6] = static_cast<uint8_t>(op);
    return bytes;
}

inline sockaddr_un AddressOf(const std::string &path) {
    sockaddr_un address = {};
    address.sun_family = AF_UNIX;
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    return address;
}

inline constexpr int kHungUp = 1;

struct Frame {
    int type;
    Bytes body;

    xtc__wire Reader() { return {body.data(), body.data() + body.size(), true}; }
};

class Client {
  public:
    explicit Client(const std::string &path, int fd = socket(AF_UNIX, SOCK_STREAM, 0)) : fd_(fd) {
        const sockaddr_un address = AddressOf(path);
        EXPECT_EQ(connect(fd_, reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);
    }
    ~Client() { close(fd_); }
    Client(const Client &) = delete;
    Client &operator=(const Client &) = delete;

    void Send(const Bytes &bytes) const { send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

    // The status of the next answer, or kHungUp.
    int Answer() {
        frames.clear();
        for (uint8_t head[XTC__WIRE_HEAD_BYTES];
             recv(fd_, head, sizeof head, MSG_WAITALL) == sizeof head;) {
            int type = 0;
            Bytes body(xtc__wire_read_head(head, &type));
            EXPECT_LE(body.size(), size_t{XTC__WIRE_BODY_MAX});
            recv(fd_, body.data(), body.size(), MSG_WAITALL);
            if (type == XTC__WIRE_END) {
                xtc__wire wire = {body.data(), body.data() + body.size(), true};
                xtc__wire_pass_end(&wire, &end);
                return end.status;
            }
            frames.push_back({type, std::move(body)});
        }
        return kHungUp;
    }

    int Ask(const Bytes &request) { return Send(request), Answer(); }

    xtc__wire_end end = {};
    std::vector<Frame> frames; // of the latest answer, but for its END

  private:
    int fd_;
};

struct SlowSpan : xtc__slow_span {
    std::vector<xtc__span_part> parts;
};

struct SpansOfName : xtc__span_summary {
    std::vector<SlowSpan> slowest;
};

struct Records {
    xtc__overview overview = {};
    std::vector<xtc__site> sites;
    std::vector<xtc__tally> tallies;
    std::vector<xtc__long_turn> turns;
    std::vector<SpansOfName> spans;
};

inline Records ReadRecords(std::vector<Frame> frames) {
    static constexpr auto of = [](void *all) { return static_cast<Records *>(all); };
    Records records;
    const xtc__record_reader reader = {
        [](xtc__overview *overview, void *all) { of(all)->overview = *overview; },
        [](xtc__site *site, void *all) { of(all)->sites.push_back(*site); },
        [](xtc__tally *tally, void *all) { of(all)->tallies.push_back(*tally); },
        [](xtc__long_turn *turn, void *all) { of(all)->turns.push_back(*turn); },
        [](xtc__span_summary *summary, void *all) {
            of(all)->spans.push_back({*summary, {}});
        },
        [](xtc__slow_span *span, void *all) {
            of(all)->spans.back().slowest.push_back({*span, {}});
        },
        [](xtc__span_part *part, void *all) {
            of(all)->spans.back().slowest.back().parts.push_back(*part);
        },
        &records};
    for (Frame &frame : frames) {
        xtc__wire body = frame.Reader();
        xtc__wire_read_record(frame.type, &body, &reader);
    }
    return records;
}

template <typename Record, typename Predicate>
std::optional<Record> FindIn(const std::vector<Record> &all, Predicate matches) {
    const auto found = std::find_if(all.begin(), all.end(), matches);
    return found != all.end() ? std::optional<Record>(*found) : std::nullopt;
}

// Keeps the admin socket open for the length of a test.
class WithAdminSocket : public testing::Test {
  protected:
    WithAdminSocket() { EXPECT_OK(xtc_admin_start(path_.c_str())); }
    ~WithAdminSocket() override { xtc_admin_stop(); }

    // Keeps one connection, as the socket is slow to forget clients that come and go.
    Records Ask(xtc__wire_op op) {
        if (!client_) {
            client_.emplace(path_);
        }
        EXPECT_EQ(client_->Ask(Request(op)), XTC_OK) << client_->end.cause;
        return ReadRecords(client_->frames);
    }

    void Close() {
        client_.reset();
        EXPECT_OK(xtc_admin_stop());
    }

    const ScratchDir directory_;
    const std::string path_ = directory_ / "s";
    std::optional<Client> client_;
};

inline std::string Metrics() {
    char *text = nullptr;
    EXPECT_OK(xtc_metrics_text(&text, nullptr));
    std::string copy = text != nullptr ? text : "";
    xtc_free(text);
    return copy;
}

// The sum of the samples of a metric whose labels contain `labels`, or -1 if it has none.
inline double Metric(const std::string &name, const std::string &labels = "") {
    std::istringstream text(Metrics());
    double sum = -1;
    for (std::string line; std::getline(text, line);) {
        if (line.substr(0, line.find_first_of("{ ")) == name && Mentions(line, labels)) {
            sum = std::max(sum, 0.0) + std::stod(line.substr(line.rfind(' ')));
        }
    }
    return sum;
}

// A frame to look for in a stack: that of whoever calls Run().
class StackMark {
  public:
    __attribute__((noinline)) void Run(const Body &body) {
        __atomic_store_n(&address_, reinterpret_cast<uintptr_t>(__builtin_return_address(0)),
                         __ATOMIC_RELAXED);
        body();
        KeepOnStack(this);
    }

    bool IsIn(const xtc__chain &stack) const {
        const uint64_t address = __atomic_load_n(&address_, __ATOMIC_RELAXED);
        return std::any_of(stack.at, stack.at + stack.count,
                           [&](uint64_t at) { return at == address || at == address - 1; });
    }

  private:
    uintptr_t address_ = 0;
};

} // namespace xtc_test

#endif
