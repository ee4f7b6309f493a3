/* orders.c: counts and times some work, and prints the counter as Prometheus reads it. */
#include <string.h>

#include "check.h"

int main(void) {
    xtc_metric_label_t by_card = {"payment", "card"};
    xtc_metric_opts_t opts = {.help = "Orders taken.", .labels = &by_card, .n_labels = 1};
    xtc_counter_t *orders;
    xtc_hist_t *latency;
    char *text;

    check(xtc_hist_create("shop.latency", &latency));
    check(xtc_counter_create_ex("shop.orders", &opts, &orders));
    for (int i = 1; i <= 100; i++) {
        xtc_counter_inc(orders);
        xtc_hist_record(latency, i * XTC_MS);
    }
    printf("p90 is about %.0f ms\n", (double)xtc_hist_quantile(latency, 0.9) / XTC_MS);

    check(xtc_metrics_text(&text, NULL));
    fputs(strstr(text, "# HELP shop_orders"), stdout);
    xtc_free(text);
    xtc_counter_destroy(orders);
    xtc_hist_destroy(latency);
}
