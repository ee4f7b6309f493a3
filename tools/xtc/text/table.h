/*
 * A table whose columns are as wide as their widest cells. Start with
 * `struct table table = {.columns = columns, .n_columns = n}`, and add the cells row by row.
 */
#ifndef XTC_TOOLS_XTC_TEXT_TABLE_H
#define XTC_TOOLS_XTC_TEXT_TABLE_H

#include <stdbool.h>
#include <stdio.h>

#define TABLE_COLUMNS_MAX 16

/* A cell that is wider than this pushes the rest of its own row along, and no other. */
#define TABLE_WIDTH_MAX 56

struct table_column {
    const char *title;
    bool is_right_aligned;
};

struct table {
    const struct table_column *columns;
    int n_columns;

    int widths[TABLE_COLUMNS_MAX];
    char *cells; /* the escaped cells, each followed by a NUL */
    size_t size, cap, n_cells;
    bool is_out_of_memory;
};

/* Each adds the next cell, and escapes it. */
void table_add(struct table *table, const char *text);
void table_addf(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Prints the titles and the rows, and frees the cells. If memory ran out, it prints nothing and
 * returns false.
 */
bool table_print(struct table *table, FILE *out);

#endif
