#include <sys/socket.h>
#include <xtc_hiredis.h>

#include "xtc/adapters/testing.h"

namespace xtc_test {
namespace {

class Redis : public BesideServer {};
ON_EVERY_BACKEND(Redis);

// Frees a reply, and returns its text or number.
std::string Text(void *taken) {
    auto *reply = static_cast<redisReply *>(taken);
    std::string text = reply == nullptr        ? "no reply"
                       : reply->str != nullptr ? std::string(reply->str, reply->len)
                                               : std::to_string(reply->integer);
    freeReplyObject(reply);
    return text;
}

redisContext *LogIn(const std::string &host = "localhost") {
    redisContext *context = xtc_hiredis_connect(host.c_str(), std::stoi(ServerSetting("PORT")));
    EXPECT_EQ(Text(xtc_hiredis_command(context, "AUTH %s", ServerSetting("PASSWORD").c_str())),
              "OK");
    return context;
}

bool EventuallyBlocked(redisContext *observer, int count) {
    return Eventually([&] {
        return Mentions(Text(xtc_hiredis_command(observer, "INFO clients")),
                        "blocked_clients:" + std::to_string(count) + "\r");
    });
}

TEST_P(Redis, CommandsPipelinesAndLargeValues) {
    InProcess([] {
        redisContext *context = LogIn(ServerSetting("FOLDER") + "/socket");
        const std::string value(8 << 20, '\0');
        const char *words[] = {"SET", "large", value.data()};
        const size_t lengths[] = {3, 5, value.size()};
        EXPECT_EQ(Text(xtc_hiredis_command_argv(context, 3, words, lengths)), "OK");
        EXPECT_TRUE(Text(xtc_hiredis_command(context, "GET large")) == value);
        EXPECT_TRUE(Mentions(Text(xtc_hiredis_command(context, "INCR large")), "not an integer"));
        for (int i = 0; i < 1000; i++) {
            redisAppendCommand(context, "ECHO %d", i);
        }
        for (int i = 0; i < 1000; i++) {
            void *reply = nullptr;
            EXPECT_EQ(xtc_hiredis_get_reply(context, &reply), REDIS_OK);
            EXPECT_EQ(Text(reply), std::to_string(i));
        }
        redisFree(context);
    });
}

TEST_P(Redis, WorksOnAPlainThread) {
    redisContext *context = LogIn();
    EXPECT_EQ(Text(xtc_hiredis_command(context, "PING")), "PONG");
    redisFree(context);
}

TEST_P(Redis, ADeadlineOrAKillEndsTheCommandOnTheServerToo) {
    InProcess([] {
        redisContext *observer = LogIn();
        for (const bool kills : {false, true}) {
            redisContext *context = LogIn();
            const Child caller = SpawnMonitored([&] {
                const Deadline limit(kills ? kHour : 50 * XTC_MS);
                EXPECT_EQ(xtc_hiredis_command(context, "BLPOP empty 0"), nullptr);
                EXPECT_TRUE(LastErrorIs(XTC_E_DEADLINE, "xtc_hiredis_command: the caller's"));
            });
            if (kills) {
                EXPECT_TRUE(EventuallyWaitsFor(caller.pid, "a Redis reply"));
                EXPECT_TRUE(EventuallyBlocked(observer, 1));
                EXPECT_OK(xtc_exit_pid(caller.pid, 9));
            }
            Join(caller);
            EXPECT_TRUE(EventuallyBlocked(observer, 0));
            EXPECT_EQ(xtc_hiredis_command(context, "PING"), nullptr);
            EXPECT_TRUE(LastErrorIs(XTC_E_IO, "was cancelled"));
            redisFree(context);
        }
        redisFree(observer);
    });
}

TEST_P(Redis, FailuresNameTheirCauseAndRaiseNoSignal) {
    InProcess([] {
        EXPECT_EQ(xtc_hiredis_connect(kLoopback, std::stoi(ClosedPort())), nullptr);
        EXPECT_TRUE(LastErrorIs(XTC_E_IO, "xtc_hiredis_connect: "));
        const std::string text = xtc_last_error(), reason = Wording(ECONNREFUSED);
        EXPECT_EQ(text.find(reason), text.size() - reason.size()) << text;

        redisContext *context = LogIn();
        shutdown(context->fd, SHUT_WR);
        EXPECT_EQ(xtc_hiredis_command(context, "PING"), nullptr);
        EXPECT_TRUE(LastErrorIs(XTC_E_IO, "Broken pipe"));
        redisFree(context);

        context = redisConnect(kLoopback, std::stoi(ServerSetting("PORT")));
        EXPECT_EQ(xtc_hiredis_command(context, "PING"), nullptr);
        EXPECT_TRUE(LastErrorIs(XTC_E_INVAL, "the context blocks"));
        redisFree(context);
    });
}

TEST_P(Redis, ThePoolLogsInAndLendsOnlyCleanConnections) {
    InProcess([] {
        const std::string password = ServerSetting("PASSWORD");
        xtc_hiredis_server_t server{};
        server.port = std::stoi(ServerSetting("PORT"));
        server.database = 3;
        server.password = "a secret";
        const Pool<redisContext> pool(xtc_hiredis_pool_opts(&server));
        EXPECT_EQ(pool.Get(), nullptr);
        EXPECT_TRUE(LastErrorIs(XTC_E_IO, "WRONGPASS"));
        server.user = "default";
        server.password = password.c_str();

        redisContext *context = pool.Get(), *observer = LogIn();
        const auto id = [&] { return Text(xtc_hiredis_command(context, "CLIENT ID")); };
        EXPECT_TRUE(Mentions(Text(xtc_hiredis_command(context, "CLIENT INFO")), " db=3 "));
        std::string earlier = id();
        context = pool.PutAndGet(context);
        EXPECT_EQ(id(), earlier);
        const Body spoilers[] = {
            [&] { redisAppendCommand(context, "ECHO unsent"); },
            [&] { Text(xtc_hiredis_command(observer, "CLIENT KILL ID %s", earlier.c_str())); },
            [&] {
                EXPECT_EQ(Text(xtc_hiredis_command(context, "MULTI")), "OK");
                const Deadline limit(0);
                EXPECT_EQ(xtc_hiredis_command(context, "EXEC"), nullptr);
            },
        };
        for (const Body &spoil : spoilers) {
            spoil();
            context = pool.PutAndGet(context);
            EXPECT_GT(std::stoi(id()), std::stoi(earlier));
            earlier = id();
        }
        pool.Put(context);
        redisFree(observer);
    });
}

} // namespace
} // namespace xtc_test
