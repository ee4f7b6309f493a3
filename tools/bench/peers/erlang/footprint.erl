%% The memory of waiting processes.
-module(footprint).
-export([measure/2]).
-export([answer/1, park/2, hibernate/2, park_then_hibernate/2]).

-define(SETTLE_MS, 100).

answer(Lead) ->
    receive Word -> Lead ! Word end.

park(Lead, Arrivals) ->
    atomics:add(Arrivals, 1, 1),
    answer(Lead).

hibernate(Lead, Arrivals) ->
    atomics:add(Arrivals, 1, 1),
    erlang:hibernate(?MODULE, answer, [Lead]).

park_then_hibernate(Lead, Arrivals) ->
    atomics:add(Arrivals, 1, 1),
    receive nudge -> hibernate(Lead, Arrivals) end.

%% No list of pids is kept, since it would count as the processes' memory.
measure(Role, N) ->
    Arrivals = atomics:new(1, []),
    Others = processes(),
    Before = usage(),
    start(Role, Arrivals, N),
    await(Arrivals, N),
    case Role of
        park_then_hibernate ->
            nudge(Others),
            await(Arrivals, 2 * N);
        _ -> ok
    end,
    Growth = lists:zipwith(fun erlang:'-'/2, usage(), Before),
    io:format("ops=~b resident_bytes=~b page_table_bytes=~b~n", [N | Growth]),
    {_, Sum} = lists:foldl(fun roll_call/2, {1, 0}, crowd(Others)),
    workloads:expect_sum(Sum, N).

start(_, _, 0) -> ok;
start(Role, Arrivals, N) ->
    spawn(?MODULE, Role, [self(), Arrivals]),
    start(Role, Arrivals, N - 1).

await(Arrivals, N) ->
    case atomics:get(Arrivals, 1) of
        N -> timer:sleep(?SETTLE_MS);
        _ ->
            timer:sleep(1),
            await(Arrivals, N)
    end.

crowd(Others) -> processes() -- Others.

nudge(Others) ->
    lists:foreach(fun(Pid) -> Pid ! nudge end, crowd(Others)),
    garbage_collect().

roll_call(Pid, {Word, Sum}) ->
    Pid ! Word,
    receive Answer -> {Word + 1, Sum + Answer} end.

usage() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    [status_bytes(Status, Field) || Field <- [<<"VmRSS:">>, <<"VmPTE:">>]].

status_bytes(Status, Field) ->
    [_, Rest] = binary:split(Status, Field),
    {KiB, _} = string:to_integer(string:trim(Rest, leading)),
    KiB * 1024.
