#include "docs/examples/gateway/backends.h"

#include <xtc_curl.h>
#include <xtc_pq.h>

#include <cstdlib>
#include <xtc.hpp>

namespace gateway {
namespace {

constexpr size_t kOfferMax = 64 << 10;

// Each adapter's pool checks an item before it lends it again, so it can go back after any failure.
template <class Item> auto Borrow(xtc_pool_t *pool) {
    const auto put = [pool](Item *item) { xtc_pool_put(pool, item); };
    void *item = nullptr;
    xtc::check(xtc_pool_get(pool, &item, XTC_FOREVER));
    return std::unique_ptr<Item, decltype(put)>(static_cast<Item *>(item), put);
}

// Throws the last error unless the call that has just been made has succeeded.
void Expect(bool has_succeeded) {
    xtc::check(has_succeeded ? XTC_OK : xtc_last_code());
}

// No exception may pass through libcurl. Any other result than `count` ends the transfer.
size_t Collect(char *bytes, size_t /*one*/, size_t count, void *arg) noexcept {
    auto &text = *static_cast<std::string *>(arg);
    return text.size() + count <= kOfferMax ? (text.append(bytes, count), count) : 0;
}

xtc_hiredis_server_t RedisServer(const Settings &settings) {
    xtc_hiredis_server_t server{};
    server.host = settings.redis_host.c_str();
    server.port = settings.redis_port;
    server.password = std::getenv("REDIS_PASSWORD");
    return server;
}

} // namespace

Backends::Pool Backends::MakePool(xtc_pool_opts_t opts, size_t max) {
    xtc_pool_t *pool = nullptr;
    opts.max = max;
    opts.idle_ns = 60 * XTC_SEC;
    xtc::check(xtc_pool_create(&opts, &pool));
    return {pool, xtc_pool_destroy};
}

Backends::Backends(const Settings &settings)
    : settings_(settings), redis_server_(RedisServer(settings)),
      postgres_(MakePool(xtc_pq_pool_opts(settings.postgres.c_str()), 8)),
      redis_(MakePool(xtc_hiredis_pool_opts(&redis_server_), 8)),
      curl_(MakePool(xtc_curl_pool_opts(), 32)) {}

Backends::~Backends() {
    xtc_curl_close_idle();
}

std::optional<std::string> Backends::Name(const std::string &id) {
    const auto conn = Borrow<PGconn>(postgres_.get());
    const char *values[] = {id.c_str()};
    const std::unique_ptr<PGresult, void (*)(PGresult *)> result(
        xtc_pq_exec_params(conn.get(), "SELECT name FROM users WHERE id = $1", 1, nullptr, values,
                           nullptr, nullptr, 0),
        PQclear);
    Expect(PQresultStatus(result.get()) == PGRES_TUPLES_OK);
    return PQntuples(result.get()) != 0 ? std::optional<std::string>(PQgetvalue(result.get(), 0, 0))
                                        : std::nullopt;
}

long long Backends::CountVisit(const std::string &id) {
    const auto context = Borrow<redisContext>(redis_.get());
    const std::unique_ptr<redisReply, void (*)(void *)> reply(
        xtc_hiredis_command(context.get(), "INCR visits:%s", id.c_str()), freeReplyObject);
    Expect(reply != nullptr);
    if (reply->type == REDIS_REPLY_ERROR) {
        xtc::check(xtc_set_last_error(XTC_E_IO, 0, "INCR", "%s", reply->str));
    }
    return reply->integer;
}

std::string Backends::Offer(const std::string &id) {
    const auto easy = Borrow<CURL>(curl_.get());
    std::string offer;
    curl_easy_setopt(easy.get(), CURLOPT_URL, (settings_.upstream + "/offers/" + id).c_str());
    curl_easy_setopt(easy.get(), CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(easy.get(), CURLOPT_WRITEFUNCTION, Collect);
    curl_easy_setopt(easy.get(), CURLOPT_WRITEDATA, &offer);
    Expect(xtc_curl_perform(easy.get()) == CURLE_OK);
    return offer;
}

} // namespace gateway
