/* The network as a whole: its hosts, the routes between them, and partitions. */
#include <stdlib.h>

#include "xtc/base/error.h"
#include "xtc/sim/net/net_model.h"

/* In a cut, this id means any host. The public calls take NULL for it. */
enum { SIMNET_ANY_HOST = 0 };

struct simnet_cut {
    uint32_t low_id, high_id;
};

static struct xtc__simnet_host *simnet_host_at(struct xtc__sim_net *net,
                                               const struct xtc__simnet_ip *ip) {
    struct xtc__simnet_host *host = xtc__simnet_table_find(&net->hosts, ip, sizeof *ip);

    if (host == NULL) {
        host = xtc__simnet_table_add(&net->hosts, ip, sizeof *ip, sizeof *host);
        host->ip = *ip;
        host->id = (uint32_t)net->hosts.count;
        xtc__list_init(&host->ends);
        xtc__list_append(&net->all_hosts, &host->link);
    }
    return host;
}

static struct xtc__sim_net *simnet_open(struct xtc__sim *sim) {
    if (sim->net == NULL) {
        const struct xtc__simnet_ip loopback = xtc__simnet_loopback(true);
        struct xtc__sim_net *net = xtc__sim_alloc(sizeof *net);

        xtc__list_init(&net->all_hosts);
        xtc__list_init(&net->blocked);
        xtc__list_init(&net->datagrams);
        net->first_host = simnet_host_at(net, &loopback);
        sim->net = net;
    }
    return sim->net;
}

void xtc__sim_net_free(struct xtc__sim *sim) {
    struct xtc__sim_net *net = sim->net;

    if (net == NULL) {
        return;
    }
    XTC_LIST_EACH(node, &net->all_hosts) {
        xtc__simnet_connections_free(XTC_CONTAINER_OF(node, struct xtc__simnet_host, link));
    }
    xtc__simnet_datagrams_free(&net->datagrams);
    xtc__simnet_table_clear(&net->hosts);
    xtc__simnet_table_clear(&net->cuts);
    xtc__simnet_table_clear(&net->ports);
    xtc__simnet_table_clear(&net->flows);
    xtc__simnet_table_clear(&net->names);
    free(net);
    sim->net = NULL;
}

struct xtc__simnet_host *xtc__simnet_own_host(struct xtc__sim *sim) {
    struct xtc__sim_net *net = simnet_open(sim);
    struct xtc__simnet_host *host = *xtc__sim_own_host(sim);

    return host != NULL ? host : net->first_host;
}

struct xtc__simnet_host *xtc__simnet_host_of(struct xtc__sim_net *net,
                                             const struct xtc__simnet_socket *socket,
                                             const struct xtc__simnet_ip *ip) {
    return xtc__simnet_ip_is_loopback(ip) || xtc__simnet_ip_is_wildcard(ip)
               ? socket->home
               : simnet_host_at(net, ip);
}

int xtc__simnet_route(struct xtc__sim_net *net, const struct xtc__simnet_socket *socket,
                      const void *address, socklen_t len, struct xtc__simnet_route *out) {
    const struct xtc__simnet_ip *own = &socket->address.ip;
    int result = xtc__simnet_endpoint_import(socket->domain, address, len, &out->to);
    bool is_at_first_host = socket->host == net->first_host;
    bool is_v4;

    if (result < 0) {
        return result;
    }
    is_v4 = xtc__simnet_ip_is_v4(&out->to.ip);
    if (xtc__simnet_ip_is_wildcard(&out->to.ip)) {
        out->to.ip = xtc__simnet_loopback(is_v4);
    }
    out->host = xtc__simnet_host_of(net, socket, &out->to.ip);
    out->from = socket->address;
    if (xtc__simnet_ip_is_wildcard(own)) {
        out->from.ip = is_at_first_host || xtc__simnet_ip_is_loopback(&out->to.ip)
                           ? xtc__simnet_loopback(is_v4)
                           : socket->host->ip;
    } else if (xtc__simnet_ip_is_loopback(own) && out->host != socket->host && !is_at_first_host) {
        return -EINVAL;
    }
    if (xtc__simnet_ip_is_v4(&out->from.ip) != is_v4 || (is_v4 && socket->is_v6_only)) {
        return -ENETUNREACH;
    }
    return 0;
}

/* ---- Partitions ---- */

static struct simnet_cut simnet_cut_of(uint32_t a, uint32_t b) {
    return a < b ? (struct simnet_cut){a, b} : (struct simnet_cut){b, a};
}

static bool simnet_has_cut(const struct xtc__sim_net *net, uint32_t a, uint32_t b) {
    const struct simnet_cut cut = simnet_cut_of(a, b);

    return xtc__simnet_table_find(&net->cuts, &cut, sizeof cut) != NULL;
}

bool xtc__simnet_is_cut(const struct xtc__sim_net *net, const struct xtc__simnet_host *a,
                        const struct xtc__simnet_host *b) {
    return simnet_has_cut(net, a->id, b->id) ||
           simnet_has_cut(net, SIMNET_ANY_HOST, SIMNET_ANY_HOST) ||
           (a != b && (simnet_has_cut(net, a->id, SIMNET_ANY_HOST) ||
                       simnet_has_cut(net, b->id, SIMNET_ANY_HOST)));
}

/* ---- The public calls ---- */

/* Finds or makes the host whose address is `text`. A NULL `text` gives a NULL host. */
static int simnet_host_named(struct xtc__sim *sim, const char *call, const char *text,
                             struct xtc__simnet_host **out) {
    struct xtc__sim_net *net = simnet_open(sim);
    struct xtc__simnet_ip ip;
    struct xtc__simnet_ip loopback;

    *out = NULL;
    if (text == NULL) {
        return XTC_OK;
    }
    if (!xtc__simnet_ip_parse(text, &ip)) {
        return xtc__fail_now(XTC_E_INVAL, 0, call, "\"%s\" is not an IPv4 or IPv6 address", text);
    }
    loopback = xtc__simnet_loopback(xtc__simnet_ip_is_v4(&ip));
    if (xtc__simnet_ip_equal(&ip, &loopback)) {
        *out = net->first_host;
    } else if (xtc__simnet_ip_is_loopback(&ip) || xtc__simnet_ip_is_wildcard(&ip)) {
        return xtc__fail_now(XTC_E_INVAL, 0, call,
                             "every host has the address %s; name one like 10.0.0.1", text);
    } else {
        *out = simnet_host_at(net, &ip);
    }
    return XTC_OK;
}

static uint32_t simnet_host_id(const struct xtc__simnet_host *host) {
    return host != NULL ? host->id : SIMNET_ANY_HOST;
}

int xtc_sim_net_set_host(const char *host) {
    struct xtc__sim *sim = xtc__sim_required(__func__);
    struct xtc__simnet_host *found;
    int rc;

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    if (host == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the host is NULL");
    }
    if ((rc = simnet_host_named(sim, __func__, host, &found)) == XTC_OK) {
        *xtc__sim_own_host(sim) = found;
    }
    return rc;
}

int xtc_sim_net_partition(const char *host, const char *other_host) {
    struct xtc__sim *sim = xtc__sim_required(__func__);
    struct xtc__simnet_host *a;
    struct xtc__simnet_host *b;
    struct simnet_cut cut;
    int rc;

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    if ((rc = simnet_host_named(sim, __func__, host, &a)) != XTC_OK ||
        (rc = simnet_host_named(sim, __func__, other_host, &b)) != XTC_OK) {
        return rc;
    }
    cut = simnet_cut_of(simnet_host_id(a), simnet_host_id(b));
    xtc__sim_trace(sim, "partition of hosts %" PRIu64 " and %" PRIu64 " (0 is any)", cut.low_id,
                   cut.high_id, 0);
    if (!simnet_has_cut(sim->net, cut.low_id, cut.high_id)) {
        (void)xtc__simnet_table_add(&sim->net->cuts, &cut, sizeof cut,
                                    sizeof(struct xtc__simnet_entry));
    }
    return XTC_OK;
}

int xtc_sim_net_heal(void) {
    struct xtc__sim *sim = xtc__sim_required(__func__);

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    xtc__sim_trace(sim, "heal of the network", 0, 0, 0);
    xtc__simnet_table_clear(&simnet_open(sim)->cuts);
    xtc__simnet_connections_resume(sim);
    return XTC_OK;
}

int xtc_sim_net_reset(const char *host) {
    struct xtc__sim *sim = xtc__sim_required(__func__);
    struct xtc__simnet_host *found;
    int rc;

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    if ((rc = simnet_host_named(sim, __func__, host, &found)) != XTC_OK) {
        return rc;
    }
    xtc__sim_trace(sim, "reset of host %" PRIu64 " (0 is any)", simnet_host_id(found), 0, 0);
    if (found != NULL) {
        xtc__simnet_connections_reset(sim, found);
        return XTC_OK;
    }
    XTC_LIST_EACH(node, &sim->net->all_hosts) {
        xtc__simnet_connections_reset(sim, XTC_CONTAINER_OF(node, struct xtc__simnet_host, link));
    }
    return XTC_OK;
}
