// The gateway's command line.
#ifndef GATEWAY_SETTINGS_H
#define GATEWAY_SETTINGS_H

#include <string>

namespace gateway {

struct Settings {
    std::string host = "127.0.0.1";
    int port = 8443;
    std::string cert_file, key_file;
    std::string postgres;
    std::string redis_host = "127.0.0.1";
    int redis_port = 6379;
    std::string upstream;
    int deadline_ms = 200;
    int idle_ms = 30000;
    int hog_ms = 100;
    int n_loops = 0;
};

// It ends the program after --help, or if the command line is wrong.
Settings ReadSettings(int argc, char **argv);

} // namespace gateway

#endif
