%% The Erlang side of the benchmark: `erl +S THREADS -run workloads main NAME OPS`.
%% The method is in bench.py.
-module(workloads).
-export([main/1, expect/2, expect_sum/2]).

-define(OPS_UNIT, 1000).

main([Name, OpsText]) ->
    try
        Ops = list_to_integer(OpsText),
        true = Ops > 0 andalso Ops rem ?OPS_UNIT =:= 0,
        run(Name, Ops),
        halt(0)
    catch
        Class:Reason:Stack ->
            io:format(standard_error, "~p: ~p~n~p~n", [Class, Reason, Stack]),
            halt(1)
    end.

run("yield", Ops) -> time(fun speed:yield/1, Ops);
run("pingpong", Ops) -> time(fun speed:pingpong/1, Ops);
run("ring", Ops) -> time(fun speed:ring/1, Ops);
run("fanin", Ops) -> time(fun speed:fanin/1, Ops);
run("spawn", Ops) -> time(fun speed:spawning/1, Ops);
run("timeout", Ops) -> time(fun speed:timeout/1, Ops);
run("tree", Ops) -> time(fun mixed:tree/1, Ops);
run("pairs", Ops) -> time(fun mixed:pairs/1, Ops);
run("uneven", Ops) -> time(fun mixed:uneven/1, Ops);
run("4k", Ops) -> time(fun(N) -> mixed:copies(4096, N) end, Ops);
run("64k", Ops) -> time(fun(N) -> mixed:copies(65536, N) end, Ops);
run("timers", Ops) -> time(fun mixed:timers/1, Ops);
run("parked", N) -> footprint:measure(park, N);
run("hibernate-at-once", N) -> footprint:measure(hibernate, N);
run("hibernate-after-park", N) -> footprint:measure(park_then_hibernate, N).

time(Workload, Ops) ->
    Workload((Ops div ?OPS_UNIT div 10 + 1) * ?OPS_UNIT),
    io:format("ops=~b elapsed_ns=~b~n", [Ops, Workload(Ops)]).

expect(Want, Want) -> ok;
expect(Got, Want) -> error({wrong_checksum, Got, Want}).

expect_sum(Sum, N) -> expect(Sum, N * (N + 1) div 2).
