%% The timed workloads. Each returns nanoseconds.
-module(speed).
-export([yield/1, pingpong/1, ring/1, fanin/1, spawning/1, timeout/1]).
-export([timed/1, timed_sum/2, collect/2]).

-define(YIELDERS, 2).
-define(RING_SIZE, 1000).
-define(SENDERS, 8).
-define(FANIN_CAPACITY, 4096).
-define(WINDOW, (?FANIN_CAPACITY div ?SENDERS)).
-define(SPAWN_BATCH, 1000).

timed(Work) ->
    Start = erlang:monotonic_time(nanosecond),
    Result = Work(),
    {erlang:monotonic_time(nanosecond) - Start, Result}.

%% Times Work, which must return the sum of the numbers from 1 to Ops.
timed_sum(Ops, Work) ->
    {Elapsed, Sum} = timed(Work),
    workloads:expect_sum(Sum, Ops),
    Elapsed.

%% Divides the numbers from 1 to Ops among N processes.
spawn_shares(N, Ops, Work) ->
    Share = Ops div N,
    [spawn(fun() -> Work(I * Share + 1, (I + 1) * Share) end) || I <- lists:seq(0, N - 1)].

collect(0, Sum) -> Sum;
collect(N, Sum) -> receive Word -> collect(N - 1, Sum + Word) end.

%% ---- yield ----

yield(Ops) ->
    Lead = self(),
    timed_sum(Ops, fun() ->
        spawn_shares(?YIELDERS, Ops, fun(First, Last) -> Lead ! yielder(First, Last, 0) end),
        collect(?YIELDERS, 0)
    end).

yielder(I, Last, Sum) when I > Last -> Sum;
yielder(I, Last, Sum) ->
    erlang:yield(),
    yielder(I + 1, Last, Sum + I).

%% ---- pingpong and timeout ----

pingpong(Ops) ->
    Lead = self(),
    Server = spawn(fun() -> echo(Lead, Ops) end),
    timed_sum(Ops, fun() -> ask(Server, Ops, 0) end).

echo(_, 0) -> ok;
echo(Client, N) ->
    receive Word -> Client ! Word end,
    echo(Client, N - 1).

ask(_, 0, Sum) -> Sum;
ask(Server, N, Sum) ->
    Server ! N,
    receive Word -> ask(Server, N - 1, Sum + Word) end.

timeout(Ops) ->
    Lead = self(),
    Server = spawn(fun() -> echo_within(Lead, Ops) end),
    timed_sum(Ops, fun() -> ask_within(Server, Ops, 0) end).

echo_within(_, 0) -> ok;
echo_within(Client, N) ->
    receive Word -> Client ! Word after 1000 -> error(timeout) end,
    echo_within(Client, N - 1).

ask_within(_, 0, Sum) -> Sum;
ask_within(Server, N, Sum) ->
    Server ! N,
    receive Word -> ask_within(Server, N - 1, Sum + Word) after 1000 -> error(timeout) end.

%% ---- ring ----

ring(Ops) ->
    AddRelay = fun(_, Next) -> spawn(fun() -> relay(Next) end) end,
    Head = lists:foldl(AddRelay, self(), lists:seq(2, ?RING_SIZE)),
    go_round(Head, 1, 0),
    {Elapsed, Hops} = timed(fun() -> go_round(Head, Ops div ?RING_SIZE, 0) end),
    Head ! stop,
    receive stop -> workloads:expect(Hops, Ops) end,
    Elapsed.

relay(Next) ->
    receive
        stop -> Next ! stop;
        Token ->
            Next ! Token + 1,
            relay(Next)
    end.

go_round(_, 0, Token) -> Token;
go_round(Head, Laps, Token) ->
    Head ! Token + 1,
    receive Back -> go_round(Head, Laps - 1, Back) end.

%% ---- fanin ----

%% Mailboxes have no bound, so each sender asks for credit after its share of the capacity.
%% A packet is a tuple of eight words, which is cheaper to make than a binary.
fanin(Ops) ->
    Lead = self(),
    timed_sum(Ops, fun() ->
        spawn_shares(?SENDERS, Ops, fun(First, Last) -> sender(Lead, First, Last, ?WINDOW) end),
        sink(Ops, 0)
    end).

sender(_, I, Last, _) when I > Last -> ok;
sender(Sink, I, Last, 0) ->
    Sink ! self(),
    receive credit -> sender(Sink, I, Last, ?WINDOW) end;
sender(Sink, I, Last, Credit) ->
    Sink ! {0, 0, 0, 0, 0, 0, 0, I},
    sender(Sink, I + 1, Last, Credit - 1).

sink(0, Sum) -> Sum;
sink(N, Sum) ->
    receive
        {_, _, _, _, _, _, _, Word} -> sink(N - 1, Sum + Word);
        Sender ->
            Sender ! credit,
            sink(N, Sum)
    end.

%% ---- spawn ----

spawning(Ops) ->
    timed_sum(Ops, fun() -> batches(Ops, 0) end).

batches(0, Sum) -> Sum;
batches(Left, Sum) ->
    spawn_batch(self(), Left, Left - ?SPAWN_BATCH),
    batches(Left - ?SPAWN_BATCH, collect(?SPAWN_BATCH, Sum)).

spawn_batch(_, End, End) -> ok;
spawn_batch(Lead, Word, End) ->
    spawn(fun() -> Lead ! Word end),
    spawn_batch(Lead, Word - 1, End).
