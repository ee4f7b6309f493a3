// The admin socket as a client meets it. //tools/xtc tests what it says, and other users.
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <string>

#include "inspect/admin/test_support.h"

namespace xtc_test {
namespace {

class Admin : public testing::Test {
  protected:
    Admin() : path_(std::string(mkdtemp(directory_)) + "/s") {}
    ~Admin() override {
        xtc_admin_stop();
        std::filesystem::remove_all(directory_);
    }

    char directory_[32] = "/tmp/xtc-test-XXXXXX";
    const std::string path_;
};

TEST_F(Admin, StartsOnceAndLeavesNothing) {
    EXPECT_FAILS(xtc_admin_stop(), XTC_E_INVAL);
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    EXPECT_OK(xtc_admin_start(path_.c_str()));
    EXPECT_FAILS(xtc_admin_start((path_ + "2").c_str()), XTC_E_INVAL);
    Client client(path_);
    EXPECT_EQ(client.Ask(Request(XTC__ASK_PROFILE_BEGIN, XTC_PROF_PARKED)), XTC_OK);
    EXPECT_OK(xtc_admin_stop());
    EXPECT_EQ(client.Answer(), kHungUp);
    EXPECT_TRUE(std::filesystem::is_empty(directory_));
}

TEST_F(Admin, RefusesAPlaceThatIsNotItsOwn) {
    EXPECT_FAILS(xtc_admin_start(""), XTC_E_INVAL);
    EXPECT_FAILS(xtc_admin_start((path_ + std::string(100, 'x')).c_str()), XTC_E_RANGE);
    EXPECT_FAILS(xtc_admin_start((path_ + "/a/b").c_str()), XTC_E_IO);
    ASSERT_EQ(symlink(directory_, path_.c_str()), 0);
    EXPECT_FAILS(xtc_admin_start((path_ + "//s2").c_str()), XTC_E_INVAL);
    unlink(path_.c_str());
    close(creat(path_.c_str(), 0600));
    EXPECT_FAILS(xtc_admin_start(path_.c_str()), XTC_E_INVAL);
    EXPECT_TRUE(std::filesystem::is_regular_file(path_));
    unlink(path_.c_str());
    chmod(directory_, 0750);
    EXPECT_FAILS(xtc_admin_start(path_.c_str()), XTC_E_INVAL);
    EXPECT_TRUE(Mentions(xtc_last_error(), "open to others"));
}

TEST_F(Admin, ReplacesADeadSocketButNotALiveOne) {
    const sockaddr_un address = AddressOf(path_);
    const int other = socket(AF_UNIX, SOCK_STREAM, 0);
    ASSERT_EQ(bind(other, reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);
    ASSERT_EQ(listen(other, 1), 0);
    EXPECT_FAILS(xtc_admin_start(path_.c_str()), XTC_E_INVAL);
    close(other);
    EXPECT_OK(xtc_admin_start(path_.c_str()));
}

TEST_F(Admin, MakesARemovedSocketAgainAndKeepsItsClients) {
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    Client early(path_);
    ASSERT_EQ(early.Ask(Request(XTC__ASK_LOOPS)), XTC_OK);
    ASSERT_EQ(unlink(path_.c_str()), 0);
    ASSERT_TRUE(Eventually([&] { return std::filesystem::is_socket(path_); }));
    EXPECT_OK(xtc_admin_start(path_.c_str())); // which waits until the socket listens
    EXPECT_EQ(Client(path_).Ask(Request(XTC__ASK_LOOPS)), XTC_OK);
    EXPECT_EQ(early.Ask(Request(XTC__ASK_LOOPS)), XTC_OK);
    EXPECT_OK(xtc_admin_stop());
    EXPECT_TRUE(std::filesystem::is_empty(directory_));
}

TEST_F(Admin, SaysWhatItDoesNotSpeak) {
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    Client client(path_);
    EXPECT_EQ(client.Ask(Request(200)), XTC_E_NOSYS);
    EXPECT_EQ(client.Ask(Request(XTC__ASK_PROFILE_END)), XTC_E_INVAL);
    Bytes newer = Request(XTC__ASK_PROGRAM);
    newer[4] = 2;
    EXPECT_EQ(client.Ask(newer), XTC_E_VERSION);
    EXPECT_TRUE(Mentions(client.end.cause, "protocol 1"));
    EXPECT_EQ(client.Answer(), kHungUp);
}

TEST_F(Admin, AnswersWhileALoopIsStuckAndOtherClientsStall) {
    std::atomic<int> phase{0};
    Loop loop;
    Spawn(loop, [&] { phase = 1, BusyUntil([&] { return phase == 2; }); });
    Thread runner([&] { loop.Run(); });
    ASSERT_TRUE(Eventually([&] { return phase == 1; }));
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    const Client silent(path_), halting(path_), deaf(path_);
    halting.Send({'X', 'T'});
    for (int i = 0; i < 200; i++) {
        deaf.Send(Request(XTC__ASK_METRICS));
    }
    Client(path_).Send(Request(XTC__ASK_TASKS));
    Client client(path_);
    EXPECT_EQ(client.Ask(Request(XTC__ASK_TASKS)), XTC_OK);
    EXPECT_EQ(client.frames.size(), 1U);
    EXPECT_OK(xtc_admin_stop());
    phase = 2;
}

TEST_F(Admin, TurnsAwayOneClientTooManyAndRecovers) {
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    std::vector<std::unique_ptr<Client>> clients;
    for (int i = 0; i < XTC_ADMIN_CLIENTS_MAX; i++) {
        clients.push_back(std::make_unique<Client>(path_));
        ASSERT_EQ(clients.back()->Ask(Request(XTC__ASK_LOOPS)), XTC_OK);
    }
    EXPECT_EQ(Client(path_).Answer(), XTC_E_RESOURCE);
    clients.pop_back();
    EXPECT_TRUE(Eventually([&] { return Client(path_).Ask(Request(XTC__ASK_LOOPS)) == XTC_OK; }));
}

TEST_F(Admin, AnswersAtTheMemoryCapAndTheDescriptorLimit) {
    Loop loop;
    Spawn(loop, Idle);
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    rlimit before = {};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &before), 0);
    const int last = socket(AF_UNIX, SOCK_STREAM, 0);
    const rlimit tight = {static_cast<rlim_t>(last) + 1, before.rlim_max};
    EXPECT_OK(xtc_mem_set_cap(1));
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
    Client client(path_, last);
    const int status = client.Ask(Request(XTC__ASK_METRICS));
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &before), 0);
    EXPECT_OK(xtc_mem_set_cap(0));
    EXPECT_EQ(status, XTC_OK);
}

TEST_F(Admin, WhatAClientBeganEndsWithIt) {
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    auto records = [] {
        xtc_tail_reset();
        InProcess([] {});
        return xtc_tail_count() != 0;
    };
    {
        Client client(path_);
        for (const int op : {XTC__ASK_WATCH_BEGIN, XTC__ASK_WATCH_BEGIN, XTC__ASK_RECORD_ALL,
                             XTC__ASK_RECORD_ALL}) {
            EXPECT_EQ(client.Ask(Request(op)), XTC_OK);
        }
        EXPECT_EQ(client.Ask(Request(XTC__ASK_PROFILE_BEGIN, XTC_PROF_PARKED)), XTC_OK);
        EXPECT_EQ(Client(path_).Ask(Request(XTC__ASK_PROFILE_BEGIN)), XTC_E_INVAL);
        EXPECT_TRUE(records());
    }
    EXPECT_OK(xtc_admin_stop());
    EXPECT_FALSE(records());
    EXPECT_FAILS(xtc_inspect_watch_end(), XTC_E_INVAL);
    EXPECT_FAILS(xtc_prof_stop(), XTC_E_INVAL);
}

TEST_F(Admin, AForkedChildNeitherServesNorRemovesIt) {
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    const pid_t child = fork();
    if (child == 0) {
        _exit(xtc_admin_stop() == XTC_E_INVAL ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(Client(path_).Ask(Request(XTC__ASK_PROGRAM)), XTC_OK);
}

// Mostly near a real request, so that the arguments of each operation are reached too.
Bytes Mutant(std::mt19937_64 &random) {
    auto argument = [&] { return random() % 2 != 0 ? random() % 4 : random() >> random() % 64; };
    Bytes bytes = Request(static_cast<int>(random() % (XTC__ASK_LAST + 2)), argument(), argument());
    while (random() % 4 == 0) {
        bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    }
    return bytes;
}

TEST(Wire, ARequestIsReadWholeOrRefused) {
    std::mt19937_64 random(1);
    int n_read = 0;
    for (int i = 0; i < 100000; i++) {
        const Bytes bytes = Mutant(random);
        Bytes again(bytes.size());
        xtc__wire_request request = {};
        if (xtc__wire_read_request(bytes.data(), &request) == XTC_OK) {
            xtc__wire_write_request(&request, again.data());
            ASSERT_EQ(again, bytes);
            n_read++;
        }
    }
    EXPECT_GT(n_read, 50000);
    EXPECT_LT(n_read, 90000);
}

std::set<xtc_pid_t> SelectedTasks(Client &client) {
    std::set<xtc_pid_t> pids;
    EXPECT_EQ(client.Ask(Request(XTC__ASK_TASKS, 1)), XTC_OK);
    for (Frame &frame : client.frames) {
        xtc_proc_detail_t task = {};
        xtc__wire body = frame.Reader();
        xtc__wire_pass_task(&body, &task);
        pids.insert(task.info.pid);
    }
    return pids;
}

TEST_F(Admin, OfVeryManyTasksItSelectsAFewOfEachSortAndAllThatHaveMail) {
    constexpr size_t kAllMax = 20000;
    const auto hibernate = [](void *) { xtc_proc_hibernate(DoNothing, nullptr); };
    Loop loop;
    std::vector<xtc_pid_t> idle(100);
    for (xtc_pid_t &pid : idle) {
        pid = Spawn(loop, Idle);
    }
    for (size_t i = idle.size(); i < kAllMax; i++) {
        ASSERT_OK(xtc_proc_spawn(loop, hibernate, nullptr, nullptr, nullptr));
        if (i % 100 == 99) {
            loop.RunReady();
        }
    }
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    Client client(path_);
    EXPECT_EQ(SelectedTasks(client).size(), kAllMax);

    const xtc_pid_t odd_one = Spawn(loop, [] { xtc_proc_sleep(kHour); });
    idle.resize(80);
    for (const xtc_pid_t pid : idle) {
        Send(pid, 1);
    }
    loop.RunReady();
    const std::set<xtc_pid_t> selected = SelectedTasks(client);
    EXPECT_GT(selected.size(), 101U);
    EXPECT_LT(selected.size(), 300U);
    EXPECT_EQ(selected.count(odd_one), 1U);
    for (const xtc_pid_t pid : idle) {
        EXPECT_EQ(selected.count(pid), 1U);
    }
    EXPECT_EQ(client.Ask(Request(XTC__ASK_TASKS)), XTC_OK);
    EXPECT_EQ(client.frames.size(), kAllMax + 1);
}

TEST_F(Admin, SurvivesASeededStormOfRequests) {
    Loop loop;
    Spawn(loop, Idle);
    loop.RunReady();
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    for (uint64_t seed = 1; seed <= 100; seed++) {
        std::mt19937_64 random(seed);
        Client client(path_);
        for (int i = 0; i < 8 && client.Ask(Mutant(random)) != kHungUp; i++) {
        }
        Bytes last = Mutant(random);
        last.resize(random() % 100, 0xff);
        client.Send(last);
    }
    EXPECT_TRUE(Eventually([&] { return Client(path_).Ask(Request(XTC__ASK_TASKS)) == XTC_OK; }));
    EXPECT_OK(xtc_admin_stop());
    EXPECT_TRUE(std::filesystem::is_empty(directory_));
}

// A thread that is awake may be in the middle of reading a file of its own.
bool OtherThreadsAreAsleep() {
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string stat;
        std::getline(std::ifstream(task.path() / "stat"), stat);
        if (task.path().filename() != std::to_string(ThreadId()) && !Mentions(stat, ") S ")) {
            return false;
        }
    }
    return true;
}

TEST_F(Admin, ComesBackAfterTheProgramClosesItsDescriptorsAndLeavesTheirNextOwnersAlone) {
    if (!ChildCanStartThreads() || kSanitized) {
        GTEST_SKIP() << "a child cannot start threads, or close a sanitizer's descriptors";
    }
    EXPECT_TRUE(PassesInChild([&] {
        constexpr int kEnd = 40;
        ASSERT_OK(xtc_admin_start(path_.c_str()));
        EXPECT_EQ(Client(path_).Ask(Request(XTC__ASK_PROGRAM)), XTC_OK);
        EXPECT_TRUE(Eventually([] { return ThreadCount() == 3 && OtherThreadsAreAsleep(); }));
        const int file = open("/proc/self/exe", O_RDONLY);
        for (int fd = 3; fd < kEnd; fd++) {
            dup2(file, fd);
        }
        const sockaddr_un address = AddressOf(path_);
        EXPECT_TRUE(Eventually([&] {
            const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
            char byte = 0;
            const bool is_back =
                connect(fd, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0 &&
                shutdown(fd, SHUT_WR) == 0 && recv(fd, &byte, 1, 0) >= 0;
            close(fd);
            return is_back;
        }));
        EXPECT_EQ(Client(path_).Ask(Request(XTC__ASK_PROGRAM)), XTC_OK);
        EXPECT_OK(xtc_admin_stop());
        for (int fd = 3; fd < kEnd; fd++) {
            EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 0) << fd;
        }
    }));
}

} // namespace
} // namespace xtc_test
