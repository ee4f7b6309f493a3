#include <dlfcn.h>
#include <netdb.h>
#include <xtc_curl.h>

#include <atomic>
#include <cstring>

#include "xtc/adapters/testing.h"

namespace {

std::atomic<bool> holds_lookups{false};
std::atomic<int> n_held_lookups{0};

} // namespace

// libcurl's resolver comes here. The name "slow.test" stays unanswered while the test says so.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char *name, const char *service, const addrinfo *hints,
                           addrinfo **out) {
    if (name == nullptr || std::strcmp(name, "slow.test") != 0) {
        return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(
            name, service, hints, out);
    }
    n_held_lookups++;
    EXPECT_TRUE(xtc_test::Eventually([] { return !holds_lookups; }));
    n_held_lookups--;
    return EAI_NONAME;
}

namespace xtc_test {
namespace {

class Curl : public BesideServer {
  protected:
    void TearDown() override {
        xtc_curl_close_idle();
        BesideServer::TearDown();
    }
};
ON_EVERY_BACKEND(Curl);

std::string Http(const std::string &path) {
    return "http://localhost:" + ServerSetting("PORT") + path;
}

std::string Https(const std::string &path) {
    return "https://localhost:" + ServerSetting("TLS_PORT") + path;
}

struct Transfer {
    explicit Transfer(const std::string &url, CURL *lent = nullptr)
        : easy(lent != nullptr ? lent : curl_easy_init()), is_lent(lent != nullptr) {
        curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
        curl_easy_setopt(easy, CURLOPT_CAINFO, (ServerSetting("FOLDER") + "/server.pem").c_str());
        curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, Collect);
    }
    ~Transfer() { curl_easy_cleanup(is_lent ? nullptr : easy); }
    Transfer(const Transfer &) = delete;
    Transfer &operator=(const Transfer &) = delete;

    // Returns the body, or the description of the error.
    std::string Run() {
        body.clear();
        const CURLcode result = xtc_curl_perform(easy);
        return result == CURLE_OK ? body : curl_easy_strerror(result);
    }

    static size_t Collect(char *bytes, size_t /*one*/, size_t count, void *arg) {
        auto &self = *static_cast<Transfer *>(arg);
        self.body.append(bytes, count);
        return self.on_data() == XTC_OK ? count : 0;
    }

    CURL *easy;
    bool is_lent;
    std::string body;
    std::function<int()> on_data = [] { return XTC_OK; };
};

TEST_P(Curl, ConnectionsAreKeptAcrossCallsAndHandles) {
    InProcess([] {
        for (const std::string &url : {Http("/connection"), Https("/connection")}) {
            Transfer first(url);
            const std::string number = first.Run();
            EXPECT_GT(std::atoi(number.c_str()), 0) << number;
            EXPECT_EQ(first.Run(), number);
            EXPECT_EQ(Transfer(url).Run(), number);
            xtc_curl_close_idle();
            EXPECT_NE(first.Run(), number);
        }
    });
}

TEST_P(Curl, ManyRunAtOnceOnSeveralLoopsAndAThread) {
    const int before = DescriptorCount();
    {
        Executor exec(2);
        const Thread thread([] { EXPECT_EQ(Transfer(Https("/")).Run(), "Hello, world\n"); });
        InProcess(exec, [] {
            xtc_group_t *group = NewGroup();
            for (int i = 0; i < 20; i++) {
                SpawnChild(group, [i] {
                    Transfer transfer(Http(i % 4 == 0 ? "/secure" : "/"));
                    for (int round = 0; round < 5; round++) {
                        EXPECT_EQ(transfer.Run(), "Hello, world\n");
                    }
                    return 0;
                });
            }
            EXPECT_OK(xtc_group_join(group));
        });
    }
    xtc_curl_close_idle();
    EXPECT_EQ(DescriptorCount(), before);
}

// That callback runs just before libcurl loads the certificates.
TEST_P(Curl, TlsIsSetUpOffTheLoop) {
    InProcess([] {
        for (const std::string &url : {Https("/"), Http("/secure")}) {
            Transfer transfer(url);
            int64_t thread = ThreadId();
            curl_easy_setopt(transfer.easy, CURLOPT_SSL_CTX_DATA, &thread);
            curl_easy_setopt(
                transfer.easy, CURLOPT_SSL_CTX_FUNCTION, +[](CURL *, void *, void *arg) {
                    *static_cast<int64_t *>(arg) = ThreadId();
                    return CURLE_OK;
                });
            for (int use = 0; use < 2; use++) {
                curl_easy_setopt(transfer.easy, CURLOPT_FRESH_CONNECT, 1L);
                curl_easy_setopt(transfer.easy, CURLOPT_FORBID_REUSE, 1L);
                curl_easy_setopt(transfer.easy, CURLOPT_URL, url.c_str());
                thread = ThreadId();
                EXPECT_EQ(transfer.Run(), "Hello, world\n");
                EXPECT_NE(thread, ThreadId()) << url << ", use " << use;
            }
        }
    });
}

TEST_P(Curl, FailuresAreLibcurlsOwn) {
    InProcess([] {
        EXPECT_EQ(xtc_curl_perform(Transfer("http://127.0.0.1:" + ClosedPort()).easy),
                  CURLE_COULDNT_CONNECT);
        EXPECT_TRUE(LastErrorIs(XTC_E_IO, "xtc_curl_perform: Couldn't connect"));
        EXPECT_EQ(xtc_curl_perform(Transfer("file:///no/such/file").easy),
                  CURLE_FILE_COULDNT_READ_FILE);
        EXPECT_EQ(xtc_curl_perform(nullptr), CURLE_BAD_FUNCTION_ARGUMENT);
        const SilentServer silent;
        const Transfer transfer("http://127.0.0.1:" + silent.port());
        curl_easy_setopt(transfer.easy, CURLOPT_TIMEOUT_MS, 20L);
        EXPECT_EQ(xtc_curl_perform(transfer.easy), CURLE_OPERATION_TIMEDOUT);
        EXPECT_EQ(xtc_last_code(), XTC_E_IO);
    });
}

TEST_P(Curl, ADeadlineACancelOrAKillClosesTheConnection) {
    InProcess([] {
        for (const int code : {XTC_E_DEADLINE, XTC_E_ABORTED, XTC_OK}) {
            const SilentServer silent;
            Transfer transfer("http://127.0.0.1:" + silent.port());
            const Child caller = SpawnMonitored([&] {
                const Deadline limit(code == XTC_E_DEADLINE ? 200 * XTC_MS : kHour);
                EXPECT_OK(xtc_proc_unwind_on_kill(code == XTC_E_ABORTED));
                EXPECT_EQ(xtc_curl_perform(transfer.easy), code == XTC_E_DEADLINE
                                                               ? CURLE_OPERATION_TIMEDOUT
                                                               : CURLE_ABORTED_BY_CALLBACK);
                EXPECT_TRUE(LastErrorIs(code, "xtc_curl_perform: "));
            });
            int fd = -1;
            xtc_stream_t accepted = 0;
            EXPECT_OK(xtc_net_accept_wait(silent.socket, &fd, kPatience));
            EXPECT_OK(xtc_stream_from_fd(fd, &accepted));
            if (code != XTC_E_DEADLINE) {
                EXPECT_TRUE(EventuallyWaitsFor(caller.pid, "an HTTP reply"));
                EXPECT_OK(xtc_exit_pid(caller.pid, 9));
            }
            Join(caller);
            EXPECT_NE(Rest(accepted), xtc_strerror(XTC_E_AGAIN));
            curl_easy_setopt(transfer.easy, CURLOPT_URL, Http("/").c_str());
            EXPECT_EQ(transfer.Run(), "Hello, world\n");
        }
    });
}

TEST_P(Curl, AKillInACallbacksWaitReturnsThroughLibcurl) {
    InProcess([] {
        Transfer transfer(Http("/"));
        int waited = XTC_OK;
        transfer.on_data = [&] { return waited = xtc_proc_sleep(kHour); };
        const Child caller = SpawnMonitored([&] { xtc_curl_perform(transfer.easy); });
        EXPECT_TRUE(Eventually([&] { return DetailOf(caller.pid).waits_for == XTC_WAITS_SLEEP; }));
        EXPECT_OK(xtc_exit_pid(caller.pid, 9));
        EXPECT_TRUE(WasKilled(Join(caller), 9));
        EXPECT_EQ(waited, XTC_E_ABORTED);
        transfer.on_data = [] { return XTC_OK; };
        EXPECT_EQ(transfer.Run(), "Hello, world\n");
    });
}

TEST_P(Curl, AKillDoesNotWaitForTheLookupOfAName) {
    holds_lookups = true;
    InProcess([] {
        const Transfer transfer("http://slow.test/");
        const Child caller = SpawnMonitored([&] { xtc_curl_perform(transfer.easy); });
        EXPECT_TRUE(Eventually([] { return n_held_lookups == 1; }));
        EXPECT_OK(xtc_exit_pid(caller.pid, 9));
        Join(caller);
        EXPECT_EQ(n_held_lookups, 1);
    });
    const int n_threads = ThreadCount();
    holds_lookups = false;
    EXPECT_TRUE(Eventually([&] { return ThreadCount() < n_threads; }));
}

TEST_P(Curl, ThePoolsHandlesForgetTheirLastHolder) {
    InProcess([] {
        const Pool<CURL> pool(xtc_curl_pool_opts());
        CURL *easy = pool.Get();
        Transfer transfer(Http("/cookie"), easy);
        curl_easy_setopt(easy, CURLOPT_COOKIEFILE, "");
        EXPECT_EQ(transfer.Run(), "");
        EXPECT_EQ(transfer.Run(), "a=b");
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
        EXPECT_EQ(pool.PutAndGet(easy), easy);
        EXPECT_EQ(Transfer(Http("/cookie"), easy).Run(), "");
        EXPECT_EQ(Transfer(Http("/"), easy).Run(), "Hello, world\n");
        pool.Put(easy);
    });
}

TEST(ExitDeathTest, OpensslFreesNothingThatALoopMayBeUsing) {
    ExpectOpensslToOutlastExit();
}

} // namespace
} // namespace xtc_test
