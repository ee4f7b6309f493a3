#include "docs/examples/gateway/settings.h"

#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace gateway {
namespace {

constexpr char kUsage[] = R"(usage: gateway --cert FILE --upstream URL [OPTION]...
  --cert FILE         the certificate and its chain; SIGHUP reads it again
  --key FILE          its key, if that is in another file
  --upstream URL      the HTTP service that has /offers/ID
  --postgres CONNINFO as for psql; PGPASSWORD and the like apply
  --redis-host HOST   127.0.0.1; REDIS_PASSWORD has any password
  --redis-port PORT   6379
  --host HOST         127.0.0.1
  --port PORT         8443; 0 picks one
  --deadline-ms N     200, for all three back ends together
  --idle-ms N         30000, for a silent client
  --hog-ms N          100; a loop that is held for longer is reported
  --loops N           one for each CPU
)";

[[noreturn]] void Refuse(const std::string &problem) {
    std::fprintf(stderr, "%s%s", problem.c_str(), kUsage);
    std::exit(2);
}

int Number(const char *name, const char *text) {
    const char *end = text + std::strlen(text);
    int number = -1;
    if (std::from_chars(text, end, number).ptr != end || number < 0) {
        Refuse(std::string("gateway: --") + name + " takes a whole number\n");
    }
    return number;
}

} // namespace

Settings ReadSettings(int argc, char **argv) {
    Settings settings;
    const struct {
        const char *name;
        std::string *text;
        int *number;
    } known[] = {
        {"cert", &settings.cert_file, nullptr},
        {"key", &settings.key_file, nullptr},
        {"upstream", &settings.upstream, nullptr},
        {"postgres", &settings.postgres, nullptr},
        {"redis-host", &settings.redis_host, nullptr},
        {"redis-port", nullptr, &settings.redis_port},
        {"host", &settings.host, nullptr},
        {"port", nullptr, &settings.port},
        {"deadline-ms", nullptr, &settings.deadline_ms},
        {"idle-ms", nullptr, &settings.idle_ms},
        {"hog-ms", nullptr, &settings.hog_ms},
        {"loops", nullptr, &settings.n_loops},
    };
    std::vector<option> options;
    for (const auto &each : known) {
        options.push_back(
            {each.name, required_argument, nullptr, static_cast<int>(options.size())});
    }
    options.push_back({"help", no_argument, nullptr, 'h'});
    options.push_back({});

    for (int found; (found = getopt_long(argc, argv, "h", options.data(), nullptr)) != -1;) {
        if (found == 'h') {
            std::fputs(kUsage, stdout);
            std::exit(0);
        } else if (found == '?') {
            Refuse("");
        } else if (known[found].text != nullptr) {
            *known[found].text = optarg;
        } else {
            *known[found].number = Number(known[found].name, optarg);
        }
    }
    if (optind != argc || settings.cert_file.empty() || settings.upstream.empty()) {
        Refuse("gateway: it needs --cert and --upstream, and takes only options\n");
    }
    settings.upstream.erase(settings.upstream.find_last_not_of('/') + 1);
    return settings;
}

} // namespace gateway
