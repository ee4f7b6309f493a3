%% The workloads that mix several costs. Each returns nanoseconds.
-module(mixed).
-export([tree/1, pairs/1, uneven/1, copies/2, timers/1]).
-import(speed, [timed/1, timed_sum/2, collect/2]).

-define(TREE_FANOUT, 10).
-define(PAIRS, 64).
-define(CRUNCHERS, 50).
-define(HEAVY_SHARE, 39).
-define(STEPS_PER_UNIT, 100).
-define(TIMER_SPACING_NS, 10000).
-define(TIMER_SHUFFLE, 7919).

%% Runs N processes, each of which sends back what it returns.
spawn_each(N, Work) ->
    Parent = self(),
    [spawn(fun() -> Parent ! Work(I) end) || I <- lists:seq(0, N - 1)].

sum_of(N, Work) ->
    spawn_each(N, Work),
    collect(N, 0).

tree(Ops) -> timed_sum(Ops, fun() -> sum_leaves(1, Ops) end).

sum_leaves(First, 1) -> First;
sum_leaves(First, Count) ->
    Children = min(Count, ?TREE_FANOUT),
    sum_of(Children, fun(I) ->
        From = Count * I div Children,
        sum_leaves(First + From, Count * (I + 1) div Children - From)
    end).

pairs(Ops) ->
    timed_sum(Ops, fun() ->
        sum_of(?PAIRS, fun(Pair) ->
            Client = self(),
            play(spawn(fun() -> echo(Client) end), Pair + 1, Ops, 0)
        end)
    end).

%% Of a binary, it answers with the last word.
echo(Client) ->
    receive
        stop -> ok;
        Word when is_integer(Word) ->
            Client ! Word,
            echo(Client);
        Message ->
            Client ! binary:decode_unsigned(binary_part(Message, byte_size(Message), -8)),
            echo(Client)
    end.

play(Server, I, Last, Sum) when I > Last ->
    Server ! stop,
    Sum;
play(Server, I, Last, Sum) ->
    Server ! I,
    receive Word -> play(Server, I + ?PAIRS, Last, Sum + Word) end.

%% The scheduler preempts, so there is no yield.
uneven(Ops) ->
    {Elapsed, Done} = timed(fun() ->
        sum_of(?CRUNCHERS, fun
            (I) when I rem 2 =:= 0 -> crunch(Ops div 1000 * ?HEAVY_SHARE, 1, 0);
            (_) -> crunch(Ops div 1000, 1, 0)
        end)
    end),
    workloads:expect(Done, Ops),
    Elapsed.

crunch(0, _, Done) -> Done;
crunch(Units, State, Done) when State =/= 0 ->
    crunch(Units - 1, steps(?STEPS_PER_UNIT, State), Done + 1).

steps(0, State) -> State;
steps(N, A) ->
    B = (A bxor (A bsl 13)) band 16#ffffffff,
    C = B bxor (B bsr 17),
    steps(N - 1, (C bxor (C bsl 5)) band 16#ffffffff).

%% Building the binary is the one copy, since a send shares it.
copies(Bytes, Ops) ->
    Lead = self(),
    Server = spawn(fun() -> echo(Lead) end),
    Front = binary:copy(<<1>>, Bytes - 8),
    timed_sum(Ops, fun() -> send_copies(Server, Front, Ops, 0) end).

send_copies(Server, _, 0, Sum) ->
    Server ! stop,
    Sum;
send_copies(Server, Front, N, Sum) ->
    Server ! iolist_to_binary([Front, <<N:64>>]),
    receive Word -> send_copies(Server, Front, N - 1, Sum + Word) end.

%% Timers count in milliseconds, so each deadline is rounded up to one.
timers(Ops) ->
    Start = erlang:monotonic_time(nanosecond),
    spawn_each(Ops, fun(I) ->
        Deadline = Start + (Ops + I * ?TIMER_SHUFFLE rem Ops) * ?TIMER_SPACING_NS,
        Due = erlang:convert_time_unit(Deadline + 999999, nanosecond, millisecond),
        erlang:send_after(Due, self(), due, [{abs, true}]),
        receive due -> erlang:monotonic_time(nanosecond) - Deadline end
    end),
    Lateness = [receive Ns -> Ns end || _ <- lists:seq(1, Ops)],
    lists:nth(Ops div 100 * 99 + 1, lists:sort(Lateness)).
