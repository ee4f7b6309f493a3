#include "tools/xtc/text/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/escape.h"

#define FORMATTED_MAX 4096
#define GAP 2

static void widen(struct table *table, size_t column, const char *cell) {
    int width = text_width(cell);

    if (width > table->widths[column] && width <= TABLE_WIDTH_MAX) {
        table->widths[column] = width;
    }
}

void table_add(struct table *table, const char *text) {
    const size_t room = ESCAPED_SIZE(strlen(text));
    char *cell;

    if (!table->is_out_of_memory && table->size + room > table->cap) {
        size_t cap = 2 * (table->size + room);
        char *cells = realloc(table->cells, cap);

        table->is_out_of_memory = cells == NULL;
        if (cells != NULL) {
            table->cells = cells;
            table->cap = cap;
        }
    }
    if (table->is_out_of_memory) {
        return;
    }
    cell = text_escape(table->cells + table->size, room, text);
    table->size += strlen(cell) + 1;
    widen(table, table->n_cells++ % (size_t)table->n_columns, cell);
}

void table_addf(struct table *table, const char *format, ...) {
    char text[FORMATTED_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    table_add(table, text);
}

/* `*owed` counts spaces that are printed only once text follows, so that no line ends in spaces. */
static void print_cell(const struct table *table, size_t column, const char *cell, int *owed,
                       FILE *out) {
    const bool is_right_aligned = table->columns[column].is_right_aligned;
    int padding = table->widths[column] - text_width(cell);

    padding = padding > 0 ? padding : 0;
    *owed += is_right_aligned ? padding : 0;
    if (*cell != '\0') {
        for (; *owed > 0; --*owed) {
            putc_unlocked(' ', out);
        }
        fputs(cell, out);
    }
    *owed += GAP + (is_right_aligned ? 0 : padding);
    if (column + 1 == (size_t)table->n_columns) {
        putc_unlocked('\n', out);
        *owed = 0;
    }
}

bool table_print(struct table *table, FILE *out) {
    const size_t n_columns = (size_t)table->n_columns;
    const bool is_whole = !table->is_out_of_memory;
    const char *cell = table->cells;
    int owed = 0;

    for (size_t i = 0; is_whole && i < n_columns; i++) {
        widen(table, i, table->columns[i].title);
        print_cell(table, i, table->columns[i].title, &owed, out);
    }
    for (size_t i = 0; is_whole && i < table->n_cells && !ferror(out); i++) {
        print_cell(table, i % n_columns, cell, &owed, out);
        cell += strlen(cell) + 1;
    }
    free(table->cells);
    *table = (struct table){.columns = table->columns, .n_columns = table->n_columns};
    return is_whole;
}
