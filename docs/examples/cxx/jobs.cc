// jobs.cc: workers on a channel, a select, and an exception that cancels its siblings.
#include <iostream>
#include <xtc.hpp>

using namespace std::chrono_literals;

int main() {
    return xtc::main([] {
        xtc::chan<std::string> jobs(64), results(64);
        xtc::group workers; // after the channels, so that it is joined before they go
        for (int i = 0; i < 4; i++) {
            workers.spawn([&] {
                while (const auto job = jobs.recv()) {
                    results.send(std::to_string(2 * std::stoi(*job)));
                }
            });
        }
        const xtc::deadline limit(5s);
        jobs.send("21");
        xtc::select(results.on_recv([](auto result) { std::cout << *result << "\n"; }),
                    xtc::after(4s, [] { std::cout << "too slow\n"; }));
        jobs.send("no number");
        try {
            workers.join();
        } catch (const std::invalid_argument &) {
            std::cout << "a job was bad, and the other workers are gone\n";
        }
    });
}
