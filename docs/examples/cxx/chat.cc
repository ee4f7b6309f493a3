// chat.cc: each line goes to all other clients. Usage: chat [PORT [IDLE_SECONDS]]
#include <set>
#include <xtc.hpp>

using namespace std::chrono_literals;
using inbox = xtc::chan<std::string>;

static xtc::mutex mutex;
static std::set<inbox *> members;

static void talk(xtc::stream &client, std::chrono::seconds idle) {
    inbox own(256);
    const auto leave = [](inbox *member) {
        const xtc::mask clean_up;
        const std::lock_guard guard(mutex);
        members.erase(member);
    };
    const std::unique_ptr<inbox, decltype(leave)> seat(&own, leave);
    {
        const std::lock_guard guard(mutex);
        members.insert(&own);
    }
    xtc::group writer;
    writer.spawn([&] {
        while (const auto line = own.recv()) {
            client.write(*line + "\n", idle);
        }
    });
    while (const auto line = client.read_line(idle, 1024)) {
        const std::lock_guard guard(mutex);
        for (inbox *other : members) {
            if (other != &own) {
                other->try_send(*line); // a client that has fallen far behind misses it
            }
        }
    }
}

int main(int argc, char **argv) {
    return xtc::main([&] {
        const std::chrono::seconds idle(argc > 2 ? std::stoi(argv[2]) : 300);
        xtc_serve_opts_t opts{};
        opts.port = argc > 1 ? std::stoi(argv[1]) : 0;
        opts.max_connections = 100;
        opts.grace_ns = XTC_SERVE_NO_GRACE; // a chat has no request to finish
        const xtc::server server(opts, [&](xtc::stream &client) { talk(client, idle); });
        xtc_log(XTC_LOG_INFO, "listening on port %d", server.port());
        xtc::sleep(xtc::forever);
    });
}
