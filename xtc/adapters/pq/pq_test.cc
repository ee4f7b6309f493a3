#include <xtc_pq.h>

#include "xtc/adapters/testing.h"

namespace xtc_test {
namespace {

class Postgres : public BesideServer {};
ON_EVERY_BACKEND(Postgres);

std::string Conninfo(const std::string &more = "") {
    return "host=localhost user=app dbname=postgres port=" + ServerSetting("PORT") +
           " password=" + ServerSetting("PASSWORD") + " " + more;
}

PGconn *LogIn(const std::string &more = "") {
    PGconn *conn = xtc_pq_connect(Conninfo(more).c_str());
    EXPECT_EQ(PQstatus(conn), CONNECTION_OK) << xtc_last_error();
    return conn;
}

// Frees a result, and returns its first value or else its status.
std::string Text(PGresult *result) {
    std::string text = result == nullptr        ? "no result"
                       : PQntuples(result) != 0 ? PQgetvalue(result, 0, 0)
                                                : PQresStatus(PQresultStatus(result));
    PQclear(result);
    return text;
}

std::string Next(PGconn *conn) {
    PGresult *result = nullptr;
    EXPECT_OK(xtc_pq_get_result(conn, &result));
    return Text(result);
}

// The state of a session on the server becomes `expected`, which is "gone" once it has ended.
bool EventuallyInState(PGconn *observer, int backend, const std::string &expected) {
    const std::string query =
        "SELECT coalesce((SELECT wait_event FROM pg_stat_activity WHERE pid = " +
        std::to_string(backend) + " AND wait_event = 'PgSleep'), " +
        "(SELECT state FROM pg_stat_activity WHERE pid = " + std::to_string(backend) + "), 'gone')";
    return Eventually([&] { return Text(xtc_pq_exec(observer, query.c_str())) == expected; });
}

TEST_P(Postgres, StatementsGiveWhatLibpqsOwnCallsDo) {
    const Reports reports;
    InProcess([] {
        for (const char *mode : {"sslmode=require", "sslmode=disable"}) {
            PGconn *conn = LogIn(mode);
            const std::string large(8 << 20, 'x');
            const char *values[] = {large.c_str()};
            EXPECT_EQ(Text(xtc_pq_exec(conn, "SELECT 1; SELECT 2")), "2");
            EXPECT_TRUE(Text(xtc_pq_exec_params(conn, "SELECT $1::text", 1, nullptr, values,
                                                nullptr, nullptr, 0)) == large);
            EXPECT_EQ(Text(xtc_pq_prepare(conn, "n", "SELECT length($1)", 0, nullptr)),
                      "PGRES_COMMAND_OK");
            EXPECT_EQ(Text(xtc_pq_exec_prepared(conn, "n", 1, values, nullptr, nullptr, 0)),
                      "8388608");
            EXPECT_EQ(Text(xtc_pq_exec(conn, "SELECT 'secret', absent")), "PGRES_FATAL_ERROR");
            EXPECT_TRUE(LastErrorIs(XTC_E_IO, "column \"...\" does not exist (SQLSTATE 42703)"));
            EXPECT_FALSE(Mentions(xtc_last_error(), "secret"));
            EXPECT_EQ(Text(xtc_pq_exec(conn, "DROP TABLE IF EXISTS absent")), "PGRES_COMMAND_OK");
            EXPECT_EQ(Text(xtc_pq_exec(conn, "SELECT pg_terminate_backend(pg_backend_pid())")),
                      "PGRES_FATAL_ERROR");
            EXPECT_TRUE(LastErrorIs(XTC_E_IO, "terminating connection"));
            EXPECT_EQ(PQstatus(conn), CONNECTION_BAD);
            PQfinish(conn);
        }
    });
    EXPECT_EQ(reports.Lines("does not exist, skipping").size(), 2U);
}

TEST_P(Postgres, PipelinesCopyAndListenWorkOnAPlainThreadToo) {
    PGconn *conn = LogIn(), *other = LogIn();
    EXPECT_EQ(Text(xtc_pq_exec(conn, "CREATE TEMP TABLE t (n int); COPY t FROM STDIN")),
              "PGRES_COPY_IN");
    EXPECT_EQ(PQputCopyData(conn, "4\n5\n", 4), 1);
    EXPECT_OK(xtc_pq_flush(conn));
    EXPECT_EQ(PQputCopyEnd(conn, nullptr), 1);
    EXPECT_EQ(Next(conn), "PGRES_COMMAND_OK");
    EXPECT_EQ(Text(xtc_pq_exec(conn, "SELECT count(*) FROM t")), "2");

    EXPECT_EQ(PQenterPipelineMode(conn), 1);
    for (const char *query : {"SELECT sum(n) FROM t", "LISTEN news"}) {
        EXPECT_EQ(PQsendQueryParams(conn, query, 0, nullptr, nullptr, nullptr, nullptr, 0), 1);
    }
    EXPECT_EQ(PQpipelineSync(conn), 1);
    for (const char *text :
         {"9", "no result", "PGRES_COMMAND_OK", "no result", "PGRES_PIPELINE_SYNC"}) {
        EXPECT_EQ(Next(conn), text);
    }
    EXPECT_EQ(PQexitPipelineMode(conn), 1);

    InProcess([&] {
        const Deadline limit(XTC_MS);
        EXPECT_EQ(xtc_pq_consume_input(conn), XTC_E_DEADLINE);
    });
    Text(xtc_pq_exec(other, "NOTIFY news, 'hello'"));
    PGnotify *news = nullptr;
    while ((news = PQnotifies(conn)) == nullptr) {
        ASSERT_OK(xtc_pq_consume_input(conn));
    }
    EXPECT_STREQ(news->extra, "hello");
    PQfreemem(news);
    PQfinish(conn);
    PQfinish(other);
}

TEST_P(Postgres, ADeadlineACancelOrAKillEndsTheStatementOnTheServer) {
    InProcess([] {
        PGconn *observer = LogIn();
        for (const int code : {XTC_E_DEADLINE, XTC_E_ABORTED, XTC_OK}) {
            PGconn *conn = LogIn();
            const int backend = PQbackendPID(conn);
            const Child caller = SpawnMonitored([&] {
                const Deadline limit(code == XTC_E_DEADLINE ? 100 * XTC_MS : kHour);
                EXPECT_OK(xtc_proc_unwind_on_kill(code == XTC_E_ABORTED));
                EXPECT_EQ(xtc_pq_exec(conn, "SELECT 1; SELECT pg_sleep(3600)"), nullptr);
                EXPECT_TRUE(LastErrorIs(code, "xtc_pq_exec: "));
            });
            if (code != XTC_E_DEADLINE) {
                EXPECT_TRUE(EventuallyInState(observer, backend, "PgSleep"));
                EXPECT_TRUE(EventuallyWaitsFor(caller.pid, "a PostgreSQL reply"));
                EXPECT_OK(xtc_exit_pid(caller.pid, 9));
            }
            Join(caller);
            EXPECT_EQ(PQstatus(conn), CONNECTION_BAD);
            EXPECT_EQ(xtc_pq_exec(conn, "SELECT 1"), nullptr);
            EXPECT_TRUE(EventuallyInState(observer, backend, "gone"));
            PQfinish(conn);
        }
        PQfinish(observer);
    });
}

// One cancel ends only the first of these, since each has a transaction of its own.
TEST_P(Postgres, TheCancelIsRepeatedUntilTheServerHasStopped) {
    InProcess([] {
        PGconn *observer = LogIn(), *conn = LogIn();
        const int backend = PQbackendPID(conn);
        EXPECT_EQ(PQenterPipelineMode(conn), 1);
        for (int i = 0; i < 3; i++) {
            PQsendQueryParams(conn, "SELECT pg_sleep(3600)", 0, nullptr, nullptr, nullptr, nullptr,
                              0);
            EXPECT_EQ(PQpipelineSync(conn), 1);
        }
        PGresult *result = nullptr;
        EXPECT_EQ((Deadline(0), xtc_pq_get_result(conn, &result)), XTC_E_DEADLINE);
        PQfinish(conn);
        EXPECT_TRUE(EventuallyInState(observer, backend, "gone"));
        PQfinish(observer);
    });
}

TEST_P(Postgres, AFailedConnectSaysWhy) {
    InProcess([] {
        const std::pair<std::string, const char *> cases[] = {
            {"password=wrong", "password authentication failed"},
            {"host=127.0.0.1 port=" + ClosedPort(), "Connection refused"},
        };
        for (const auto &[more, cause] : cases) {
            PGconn *conn = xtc_pq_connect(Conninfo(more).c_str());
            EXPECT_EQ(PQstatus(conn), CONNECTION_BAD);
            EXPECT_TRUE(Mentions(PQerrorMessage(conn), cause));
            EXPECT_TRUE(LastErrorIs(XTC_E_IO, cause));
            PQfinish(conn);
        }
        for (const char *conninfo : {"password=a secret", "postgress://app:secret@localhost"}) {
            PGconn *conn = xtc_pq_connect(conninfo);
            EXPECT_TRUE(Mentions(PQerrorMessage(conn), "missing \"=\""));
            EXPECT_TRUE(LastErrorIs(XTC_E_INVAL, "malformed"));
            EXPECT_FALSE(Mentions(xtc_last_error(), "secret"));
            PQfinish(conn);
        }
    });
}

TEST_P(Postgres, AConnectToASilentServerEndsAtAKillOrADeadline) {
    InProcess([] {
        const SilentServer silent;
        const std::string conninfo = Conninfo("host=127.0.0.1 port=" + silent.port());
        EXPECT_EQ((Deadline(20 * XTC_MS), xtc_pq_connect(conninfo.c_str())), nullptr);
        EXPECT_TRUE(LastErrorIs(XTC_E_DEADLINE, "xtc_pq_connect: "));
        const Child caller = SpawnMonitored([&] { xtc_pq_connect(conninfo.c_str()); });
        EXPECT_TRUE(EventuallyWaitsFor(caller.pid, "a PostgreSQL connection"));
        EXPECT_OK(xtc_exit_pid(caller.pid, 9));
        EXPECT_TRUE(WasKilled(Join(caller), 9));
    });
}

// libpq's shortest connect_timeout is two seconds, so these run at once.
TEST_P(Postgres, ConnectTimeoutGoesOnToTheNextHost) {
    InProcess([] {
        const SilentServer silent;
        // With a full backlog it does not even answer a SYN.
        Socket full, filler[2];
        xtc_tcp_opts_t opts{};
        opts.backlog = 1;
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, &opts, full.Out()));
        for (Socket &each : filler) {
            EXPECT_OK(xtc_net_connect(kLoopback, full.Port(), nullptr, kPatience, each.Out()));
        }
        xtc_group_t *group = NewGroup();
        for (const std::string &first : {silent.port(), std::to_string(full.Port())}) {
            SpawnChild(group, [first] {
                PGconn *conn = LogIn("connect_timeout=1 host=127.0.0.1,localhost port=" + first +
                                     "," + ServerSetting("PORT"));
                EXPECT_STREQ(PQhost(conn), "localhost");
                PQfinish(conn);
                return 0;
            });
            SpawnChild(group, [first] {
                const std::string alone = "connect_timeout=1 host=127.0.0.1 port=" + first;
                EXPECT_EQ(xtc_pq_connect(Conninfo(alone).c_str()), nullptr);
                EXPECT_TRUE(LastErrorIs(XTC_E_AGAIN, "connect_timeout expired for 127.0.0.1"));
                return 0;
            });
        }
        EXPECT_OK(xtc_group_join(group));
    });
}

TEST_P(Postgres, ThePoolLendsOnlyIdleConnections) {
    InProcess([] {
        const std::string conninfo = Conninfo();
        const Pool<PGconn> pool(xtc_pq_pool_opts(conninfo.c_str()));
        PGconn *observer = LogIn(), *conn = pool.Get();
        int backend = PQbackendPID(conn);
        EXPECT_EQ((Deadline(0), xtc_pq_exec(conn, "SELECT 1")), nullptr);
        conn = pool.PutAndGet(conn);
        EXPECT_EQ(PQbackendPID(conn), backend);
        const Body spoilers[] = {
            [&] { Text(xtc_pq_exec(conn, "BEGIN")); },
            [&] { PQsendQuery(conn, "SELECT pg_sleep(3600)"); },
            [&] {
                const std::string query =
                    "SELECT pg_terminate_backend(" + std::to_string(backend) + ", 30000)";
                Text(xtc_pq_exec(observer, query.c_str()));
                EXPECT_OK(xtc_net_wait(PQsocket(conn), XTC_IO_READABLE, kPatience, nullptr));
            },
        };
        for (const Body &spoil : spoilers) {
            spoil();
            conn = pool.PutAndGet(conn);
            EXPECT_NE(PQbackendPID(conn), backend);
            EXPECT_TRUE(EventuallyInState(observer, backend, "gone"));
            backend = PQbackendPID(conn);
        }
        pool.Put(conn);
        PQfinish(observer);
    });
}

TEST(ExitDeathTest, OpensslFreesNothingThatALoopMayBeUsing) {
    ExpectOpensslToOutlastExit();
}

} // namespace
} // namespace xtc_test
