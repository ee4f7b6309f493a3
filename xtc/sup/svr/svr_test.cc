#include <unistd.h>

#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using Log = std::vector<std::string>;

// A server that logs what reaches it. The text of a call says what to do with it; most are echoed.
struct Subject {
    Log log;
    int init_verdict = XTC_SVR_CONTINUE;
    xtc_svr_call_t *kept = nullptr;
    xtc_svr_t *svr = nullptr;
    xtc_pid_t pid = XTC_PID_NONE;

    std::string &Note(const char *what, const void *msg, size_t size) {
        return log.emplace_back(what).append(static_cast<const char *>(msg), size);
    }

    int OnCall(const void *req, size_t size, xtc_svr_call_t *call) {
        const std::string &entry = Note("call ", req, size);
        if (entry == "call save") {
            kept = xtc_svr_call_save(call);
        } else if (entry == "call noreply") {
            kept = call;
            return XTC_SVR_NOREPLY;
        } else if (entry == "call hang") {
            Idle();
        } else if (entry == "call crash") {
            return -42;
        } else if (entry == "call stop") {
            return XTC_SVR_STOP;
        } else if (entry == "call misuse") {
            EXPECT_FAILS(xtc_svr_call(pid, "", 0, nullptr, nullptr, -1), XTC_E_DEADLK);
            EXPECT_FAILS(xtc_svr_join(svr, -1), XTC_E_DEADLK);
            EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
            EXPECT_FAILS(xtc_defer_pop(1), XTC_E_INVAL);
            EXPECT_FAILS(xtc_svr_reply(call, nullptr, 1), XTC_E_INVAL);
        } else {
            EXPECT_OK(xtc_svr_reply(call, req, size));
        }
        return XTC_SVR_CONTINUE;
    }

    static Subject &Of(void *state) { return *static_cast<Subject *>(state); }

    static xtc_svr_callbacks_t Callbacks() {
        xtc_svr_callbacks_t callbacks{};
        callbacks.init = [](void *state) { return Of(state).init_verdict; };
        callbacks.handle_call = [](void *state, const void *req, size_t size,
                                   xtc_svr_call_t *call) {
            return Of(state).OnCall(req, size, call);
        };
        callbacks.handle_cast = [](void *state, const void *msg, size_t size) -> int {
            Of(state).Note("cast ", msg, size);
            return XTC_SVR_CONTINUE;
        };
        callbacks.handle_info = [](void *state, const void *msg, size_t size) -> int {
            Of(state).Note("info ", msg, size);
            return XTC_SVR_CONTINUE;
        };
        callbacks.terminate = [](void *state, int reason) {
            Of(state).log.push_back("end " + std::to_string(reason));
        };
        return callbacks;
    }

    void Start(xtc_loop_t *loop, size_t mailbox_cap = 0) {
        const xtc_svr_callbacks_t callbacks = Callbacks();
        xtc_svr_opts_t opts{};
        opts.name = "subject";
        opts.mailbox_cap = mailbox_cap;
        ASSERT_OK(xtc_svr_start(loop, &callbacks, this, &opts, &svr));
        pid = xtc_svr_pid(svr);
    }

    void Finish() const {
        EXPECT_OK(xtc_svr_stop(svr));
        EXPECT_OK(xtc_svr_join(svr, kPatience));
    }
};

int Ask(xtc_pid_t pid, std::string_view text, int64_t timeout_ns = XTC_FOREVER,
        std::string *answer = nullptr) {
    void *reply = &pid;
    size_t size = 1;
    const int rc = xtc_svr_call(pid, text.data(), text.size(), &reply, &size, timeout_ns);
    EXPECT_EQ(reply == nullptr, size == 0);
    EXPECT_TRUE(rc == XTC_OK || reply == nullptr);
    if (answer != nullptr) {
        *answer = size != 0 ? std::string(static_cast<char *>(reply), size) : "";
    }
    xtc_free(reply);
    return rc;
}

std::string Answer(xtc_pid_t pid, std::string_view text) {
    std::string answer;
    EXPECT_OK(Ask(pid, text, XTC_FOREVER, &answer));
    return answer;
}

int ParkReason(xtc_pid_t pid) {
    xtc_proc_info_t info{};
    EXPECT_OK(xtc_proc_info(pid, &info));
    return info.park_reason;
}

// Runs `body` as a process beside a started subject, and checks that no memory stays in use.
Log WithSubject(const std::function<void(Subject &)> &body, size_t mailbox_cap = 0) {
    Subject subject;
    const Reports quiet;
    InProcess([&] {
        const int64_t before = MemoryUsed();
        subject.Start(xtc_loop_current(), mailbox_cap);
        body(subject);
        subject.Finish();
        Settle();
        EXPECT_EQ(Receive(0), kNoMessage);
        EXPECT_EQ(MemoryUsed(), before);
    });
    return subject.log;
}

TEST(Server, HandlesAllKindsInOrderAndStopsAfterWhatIsQueued) {
    const Log log = WithSubject([](Subject &subject) {
        EXPECT_OK(xtc_svr_cast(subject.pid, "a", 1));
        EXPECT_OK(xtc_send(subject.pid, "b", 1));
        EXPECT_EQ(Answer(subject.pid, "c"), "c");
        EXPECT_OK(xtc_svr_cast(subject.pid, nullptr, 0));
        EXPECT_OK(xtc_svr_stop(subject.svr));
        EXPECT_EQ(Ask(subject.pid, "after"), XTC_E_NOTFOUND);
    });
    EXPECT_EQ(log, (Log{"cast a", "info b", "call c", "cast ", "end 0"}));
}

TEST(Casts, AreRefusedOnceAStopIsAskedFor) {
    const Log log = WithSubject([](Subject &subject) {
        EXPECT_OK(xtc_svr_cast(subject.pid, "before", 6));
        EXPECT_OK(xtc_svr_stop(subject.svr));
        EXPECT_FAILS(xtc_svr_cast(subject.pid, "after", 5), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "stopping"));
    });
    EXPECT_EQ(log, (Log{"cast before", "end 0"}));
}

TEST(Casts, ToItselfDoNotFailAServerThatIsStopping) {
    const Reports reports;
    Subject subject;
    InProcess([&] {
        xtc_svr_callbacks_t callbacks = Subject::Callbacks();
        callbacks.handle_cast = [](void *, const void *, size_t) {
            return xtc_svr_cast(xtc_self(), "again", 5);
        };
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, &subject, nullptr, &subject.svr));
        EXPECT_OK(xtc_svr_cast(xtc_svr_pid(subject.svr), "a", 1));
        subject.Finish();
    });
    EXPECT_EQ(subject.log, Log{"end 0"});
    EXPECT_EQ(reports.Lines("with 1 cast accepted").size(), 1U);
}

TEST(Casts, ThoseLeftAtAnEndAreReported) {
    for (const std::string ending : {"crash", "stop", "hang"}) {
        SCOPED_TRACE(ending);
        const Reports reports;
        Subject subject;
        InProcess([&] {
            subject.Start(xtc_loop_current());
            Spawn([&] { EXPECT_EQ(Ask(subject.pid, ending), XTC_E_NOTFOUND); });
            Spawn([&] {
                EXPECT_OK(xtc_svr_cast(subject.pid, "a", 1));
                EXPECT_OK(xtc_svr_cast(subject.pid, "b", 1));
            });
            Settle();
            (void)xtc_exit_pid(subject.pid, 0);
            subject.Finish();
        });
        EXPECT_EQ(reports.Lines("(subject) ended with 2 casts accepted and not handled").size(),
                  1U);
    }
}

TEST(Casts, OneThatAKillCutsShortIsReported) {
    const Reports reports;
    InProcess([] {
        xtc_svr_callbacks_t callbacks{};
        xtc_svr_t *svr = nullptr;
        callbacks.handle_cast = [](void *, const void *, size_t) { return xtc_proc_sleep(kHour); };
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, nullptr, nullptr, &svr));
        EXPECT_OK(xtc_svr_cast(xtc_svr_pid(svr), "a", 1));
        Settle();
        EXPECT_OK(xtc_exit_pid(xtc_svr_pid(svr), 0));
        EXPECT_OK(xtc_svr_join(svr, kPatience));
    });
    EXPECT_EQ(reports.Lines("in the middle of a cast").size(), 1U);
}

TEST(Casts, WithNoHandlerGoToInfoOrAreReported) {
    for (bool has_info : {true, false}) {
        const Reports reports;
        Subject subject;
        InProcess([&] {
            xtc_svr_callbacks_t callbacks{};
            callbacks.handle_info = has_info ? Subject::Callbacks().handle_info : nullptr;
            ASSERT_OK(
                xtc_svr_start(xtc_loop_current(), &callbacks, &subject, nullptr, &subject.svr));
            for (int i = 0; i < 4; i++) {
                EXPECT_OK(xtc_svr_cast(xtc_svr_pid(subject.svr), "a", 1));
            }
            EXPECT_OK(xtc_send(xtc_svr_pid(subject.svr), "a", 1));
            subject.Finish();
        });
        EXPECT_EQ(subject.log, Log(has_info ? 5 : 0, "info a"));
        EXPECT_EQ(reports.Lines().size(), has_info ? 0U : 4U);
        EXPECT_EQ(reports.Lines("dropped 5 messages").size(), has_info ? 0U : 1U);
    }
}

TEST(Casts, AndAStopStayQueuedWhenACallbackReceives) {
    Subject subject;
    InProcess([&] {
        xtc_svr_callbacks_t callbacks = Subject::Callbacks();
        callbacks.init = [](void *) -> int {
            void *msg = nullptr;
            size_t size = 0;
            EXPECT_EQ(Receive(), 1);
            EXPECT_OK(xtc_recv(&msg, &size, 0));
            EXPECT_EQ(size, sizeof(int));
            xtc_free(msg);
            EXPECT_EQ(Receive(), 3);
            EXPECT_EQ(Receive(0), kNoMessage);
            return XTC_SVR_CONTINUE;
        };
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, &subject, nullptr, &subject.svr));
        const xtc_pid_t pid = xtc_svr_pid(subject.svr);
        EXPECT_OK(xtc_svr_cast(pid, "a", 1));
        Send(pid, 1);
        Send(pid, 2);
        Settle();
        EXPECT_OK(xtc_svr_cast(pid, "b", 1));
        EXPECT_OK(xtc_svr_stop(subject.svr));
        Send(pid, 3);
        subject.Finish();
    });
    EXPECT_EQ(subject.log, (Log{"cast a", "cast b", "end 0"}));
}

TEST(Server, EchoesEverySizeAndLeavesTheCallersMailAlone) {
    WithSubject([](Subject &subject) {
        std::string text;
        Send(xtc_self(), 7);
        for (; text.size() < 200; text += static_cast<char>(text.size())) {
            EXPECT_EQ(Answer(subject.pid, text), text);
        }
        text.resize(1 << 20, 'x');
        EXPECT_TRUE(Answer(subject.pid, text) == text);
        EXPECT_OK(xtc_svr_call(subject.pid, "x", 1, nullptr, nullptr, kPatience));
        EXPECT_EQ(Receive(0), 7);
    });
}

TEST(Server, TheBytesOfARealCallOrCastAreOnlyInfo) {
    const Log log = WithSubject([](Subject &subject) {
        const Child relay = SpawnMonitored([&] {
            for (int i = 0; i < 2; i++) {
                xtc_msg_t msg;
                ASSERT_OK(xtc_recv_ex(&msg, kPatience));
                EXPECT_FALSE(msg.is_signal);
                EXPECT_OK(xtc_send(subject.pid, msg.data, msg.size));
                xtc_free(msg.data);
            }
        });
        EXPECT_OK(xtc_svr_cast(relay.pid, "a", 1));
        EXPECT_EQ(Ask(relay.pid, "b"), XTC_E_NOTFOUND);
        Join(relay);
    });
    ASSERT_EQ(log.size(), 3U);
    EXPECT_EQ(log[0], "info a");
    EXPECT_EQ(log[1].substr(0, 6), "info b");
}

TEST(Server, ADeathFailsCallsSavedInHandQueuedAndWaitingForRoom) {
    const auto body = [](Subject &subject) {
        std::vector<Child> callers;
        for (const char *text : {"save", "noreply", "hang", "queued", "blocked"}) {
            callers.push_back(SpawnMonitored(
                [&subject, text] { EXPECT_EQ(Ask(subject.pid, text), XTC_E_NOTFOUND); }));
            Settle();
            EXPECT_EQ(ParkReason(callers.back().pid), XTC_PARK_MAILBOX);
        }
        EXPECT_FAILS(xtc_svr_cast(subject.pid, "", 0), XTC_E_AGAIN);
        EXPECT_OK(xtc_exit_pid(subject.pid, -1));
        for (const Child &caller : callers) {
            EXPECT_TRUE(EndedCleanly(Join(caller)));
        }
        EXPECT_OK(xtc_svr_reply(subject.kept, "late", 4));
        EXPECT_FAILS(xtc_svr_call(subject.pid, "", 0, nullptr, nullptr, -1), XTC_E_NOTFOUND);
        EXPECT_FAILS(xtc_svr_cast(subject.pid, "", 0), XTC_E_INVAL);
    };
    EXPECT_EQ(WithSubject(body, 1), (Log{"call save", "call noreply", "call hang", "end -1"}));
}

TEST(Server, AVerdictEndsItWithItsReason) {
    EXPECT_EQ(WithSubject([](Subject &it) { EXPECT_EQ(Ask(it.pid, "crash"), XTC_E_NOTFOUND); }),
              (Log{"call crash", "end -42"}));
    EXPECT_EQ(WithSubject([](Subject &it) { EXPECT_EQ(Ask(it.pid, "stop"), XTC_E_NOTFOUND); }),
              (Log{"call stop", "end 0"}));
    const auto fail_init = [](Subject &subject) {
        subject.init_verdict = -9;
        EXPECT_OK(xtc_monitor(subject.pid, nullptr));
        EXPECT_EQ(Ask(subject.pid, "early"), XTC_E_NOTFOUND);
        EXPECT_TRUE(EndedAs(ReceiveSignal(), XTC_DOWN_KIND_EXIT, -9));
    };
    EXPECT_EQ(WithSubject(fail_init), Log{});
}

TEST(Server, ALateOrSecondReplyReachesNobody) {
    WithSubject([](Subject &subject) {
        EXPECT_FAILS(xtc_svr_call(subject.pid, "save", 4, nullptr, nullptr, XTC_MS), XTC_E_AGAIN);
        Settle();
        xtc_svr_call_t *late = subject.kept;
        const Child replier = SpawnMonitored([&] {
            ASSERT_TRUE(Eventually([&] { return subject.kept != late; }));
            EXPECT_OK(xtc_svr_reply(late, "late", 4));
            EXPECT_OK(xtc_svr_reply(subject.kept, "right", 5));
            EXPECT_OK(xtc_svr_reply(subject.kept, "second", 6));
        });
        EXPECT_EQ(Answer(subject.pid, "save"), "right");
        Join(replier);
    });
}

TEST(Server, ACallWaitsForRoomWithinItsTimeout) {
    const auto body = [](Subject &subject) {
        EXPECT_OK(xtc_svr_cast(subject.pid, "a", 1));
        EXPECT_EQ(Answer(subject.pid, "b"), "b");
        EXPECT_EQ(Ask(subject.pid, "hang", 0), XTC_E_AGAIN);
        Settle();
        EXPECT_OK(xtc_svr_cast(subject.pid, "fills", 5));
        EXPECT_EQ(Ask(subject.pid, "refused", XTC_MS), XTC_E_AGAIN);
        EXPECT_OK(xtc_exit_pid(subject.pid, 3));
    };
    EXPECT_EQ(WithSubject(body, 1), (Log{"cast a", "call b", "call hang", "end 3"}));
}

TEST(Server, AKillEndsACallAndAJoin) {
    WithSubject([](Subject &subject) {
        const Child caller = SpawnMonitored([&] { Ask(subject.pid, "save"); });
        const Child joiner = SpawnMonitored([&] { xtc_svr_join(subject.svr, XTC_FOREVER); });
        Settle();
        EXPECT_EQ(ParkReason(joiner.pid), XTC_PARK_FUTURE);
        for (const Child &child : {caller, joiner}) {
            EXPECT_OK(xtc_exit_pid(child.pid, -1));
            EXPECT_TRUE(WasKilled(Join(child), -1));
        }
        EXPECT_OK(xtc_svr_reply(subject.kept, "late", 4));
        EXPECT_FAILS(xtc_svr_join(subject.svr, 0), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_svr_join(subject.svr, XTC_MS), XTC_E_AGAIN);
    });
}

TEST(Server, ASecondJoinerIsRefused) {
    WithSubject([](Subject &subject) {
        const Child first = SpawnMonitored([&] { xtc_svr_join(subject.svr, XTC_FOREVER); });
        Settle();
        EXPECT_FAILS(xtc_svr_join(subject.svr, 0), XTC_E_INVAL);
        EXPECT_OK(xtc_exit_pid(first.pid, 3));
        EXPECT_TRUE(WasKilled(Join(first), 3));
    });
}

TEST(Server, RunsAsAnyProcessAndEachCallbackIsOptional) {
    InProcess([] {
        const Reports quiet;
        const xtc_svr_callbacks_t none{};
        xtc_svr_spec_t spec{&none, nullptr, {}};
        xtc_pid_t pid = XTC_PID_NONE;
        ASSERT_OK(xtc_proc_spawn_monitor(xtc_loop_current(), xtc_svr_main, &spec, nullptr, &pid,
                                         nullptr));
        EXPECT_OK(xtc_svr_cast(pid, "a", 1));
        Send(pid, 1);
        EXPECT_FAILS(xtc_svr_call(pid, "", 0, nullptr, nullptr, -1), XTC_E_NOSYS);
        EXPECT_OK(xtc_exit_pid(pid, 5));
        EXPECT_TRUE(WasKilled(ReceiveSignal(), 5));
        const Child bad = SpawnMonitored([] { xtc_svr_main(nullptr); });
        EXPECT_TRUE(EndedAs(Join(bad), XTC_DOWN_KIND_EXIT, XTC_E_INVAL));
    });
}

TEST(Server, APlainThreadCallsStopsAndJoins) {
    Subject subject;
    Loop loop;
    subject.Start(loop);
    Thread client([&] {
        EXPECT_EQ(Answer(subject.pid, "a"), "a");
        EXPECT_EQ(Ask(subject.pid, "save", XTC_MS), XTC_E_AGAIN);
        subject.Finish();
        EXPECT_EQ(subject.log, (Log{"call a", "call save", "end 0"}));
    });
    loop.Run();
}

TEST(Server, CanBeJoinedAfterItsLoopIsGone) {
    Subject started;
    Subject unstarted;
    Loop loop;
    started.Start(loop);
    loop.RunReady();
    unstarted.Start(loop);
    loop.Finish();
    started.Finish();
    unstarted.Finish();
    EXPECT_EQ(started.log, Log{"end " + std::to_string(XTC_E_ABORTED)});
    EXPECT_EQ(unstarted.log, Log{});
}

TEST(Server, RepliesTimeoutsAndAKillMayRace) {
    for (const uint64_t seed : Seeds(30)) {
        SCOPED_TRACE(seed);
        std::atomic<int> n_calls{0};
        Subject subject;
        Executor exec(2);
        const auto call_until_it_dies = [&](uint64_t id) {
            Random random(seed + id);
            for (int rc = XTC_OK; rc != XTC_E_NOTFOUND;) {
                const std::string text = std::to_string(n_calls++);
                std::string answer;
                rc = Ask(subject.pid, text, random.OneIn(4) ? -1 : random.Below(20000), &answer);
                ASSERT_TRUE(rc == XTC_OK ? answer == text
                                         : rc == XTC_E_AGAIN || rc == XTC_E_NOTFOUND);
                if (text == "200") {
                    EXPECT_OK(xtc_exit_pid(subject.pid, 0));
                }
            }
        };
        subject.Start(exec.loop(0), 2);
        for (int id = 0; id < 4; id++) {
            Spawn(
                exec.loop(id % 2), [&, id] { call_until_it_dies(static_cast<uint64_t>(id)); },
                Options().Migratable(id > 1));
        }
        Thread plain([&] { call_until_it_dies(4); });
        exec.Run();
        plain.Join();
        subject.Finish();
    }
}

TEST(Server, RefusesMisuse) {
    WithSubject([](Subject &subject) {
        const xtc_pid_t pid = subject.pid;
        auto *not_a_call = reinterpret_cast<xtc_svr_call_t *>(&subject);
        EXPECT_FAILS(xtc_svr_call(pid, "misuse", 6, nullptr, nullptr, -1), XTC_E_ABORTED);
        EXPECT_FAILS(xtc_svr_call(pid, nullptr, 1, nullptr, nullptr, -1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_svr_call(XTC_PID_NONE, "", 0, nullptr, nullptr, -1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_svr_call(pid, "", SIZE_MAX, nullptr, nullptr, -1), XTC_E_NOMEM);
        EXPECT_FAILS(xtc_svr_cast(pid, nullptr, 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_svr_reply(nullptr, "", 0), XTC_E_INVAL);
        EXPECT_EQ(xtc_svr_call_save(not_a_call), nullptr);
        SetTimer(xtc_loop_current(), 0, [&, self = xtc_self()] {
            EXPECT_FAILS(xtc_svr_call(pid, "", 0, nullptr, nullptr, -1), XTC_E_INVAL);
            EXPECT_FAILS(xtc_svr_join(subject.svr, -1), XTC_E_INVAL);
            Send(self, 1);
        });
        EXPECT_EQ(Receive(), 1);
    });

    Loop loop;
    xtc_svr_callbacks_t callbacks{};
    xtc_svr_opts_t opts{};
    xtc_svr_t *svr = nullptr;
    EXPECT_FAILS(xtc_svr_start(nullptr, &callbacks, nullptr, nullptr, &svr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_svr_start(loop, nullptr, nullptr, nullptr, &svr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_svr_start(loop, &callbacks, nullptr, nullptr, nullptr), XTC_E_INVAL);
    opts.reserved[7] = 1;
    EXPECT_FAILS(xtc_svr_start(loop, &callbacks, nullptr, &opts, &svr), XTC_E_INVAL);
    callbacks.reserved[3] = 1;
    EXPECT_FAILS(xtc_svr_start(loop, &callbacks, nullptr, nullptr, &svr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_svr_stop(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_svr_join(nullptr, 0), XTC_E_INVAL);
    EXPECT_EQ(xtc_svr_pid(nullptr), XTC_PID_NONE);
}

TEST(Callback, DoesNotHearTheCastsThatItsReceivesPassOver) {
    struct State {
        int ends[2];
        std::vector<int> seen;
    } state{};
    ASSERT_EQ(pipe(state.ends), 0);
    xtc_svr_callbacks_t callbacks{};
    callbacks.handle_cast = [](void *arg, const void *msg, size_t) -> int {
        State &own = *static_cast<State *>(arg);
        const int number = *static_cast<const int *>(msg);
        uint32_t events = 0;
        own.seen.push_back(number);
        EXPECT_EQ(xtc_proc_wait_fd(own.ends[0], XTC_IO_READABLE, 50 * XTC_US, &events),
                  XTC_E_AGAIN);
        if (number % 3 == 0) {
            Spawn([self = xtc_self(), number] { Send(self, -number); });
            EXPECT_OK(xtc_proc_wait_fd(own.ends[0], XTC_IO_READABLE, kPatience, &events));
            EXPECT_EQ(events, uint32_t{XTC_WAIT_MAILBOX});
            EXPECT_EQ(xtc_recv_into(nullptr, 0, nullptr, 0), XTC_E_RANGE);
            EXPECT_EQ(Receive(0), -number);
        }
        return XTC_SVR_CONTINUE;
    };
    std::vector<int> sent;
    InProcess([&] {
        xtc_svr_t *svr = nullptr;
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, &state, nullptr, &svr));
        for (int number = 1; number <= 40; number++) {
            sent.push_back(number);
            EXPECT_OK(xtc_svr_cast(xtc_svr_pid(svr), &number, sizeof number));
            EXPECT_OK(xtc_proc_sleep(number % 8 == 0 ? 200 * XTC_US : 0));
        }
        EXPECT_OK(xtc_svr_stop(svr));
        EXPECT_OK(xtc_svr_join(svr, kPatience));
    });
    EXPECT_EQ(state.seen, sent);
    close(state.ends[0]);
    close(state.ends[1]);
}

} // namespace
} // namespace xtc_test
