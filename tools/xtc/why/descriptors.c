#include "tools/xtc/why/descriptors.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/xtc/views/memory.h"

/* The states of /proc/net/tcp that have words of their own. */
enum { TCP_CLOSE_WAIT_STATE = 8, TCP_LISTEN_STATE = 10 };

struct connection_row {
    unsigned long local_port, peer_port, state;
};

struct census {
    struct connection_row *rows;
    size_t n_rows;
    struct index by_inode, listening; /* the second is by port, plus 1 */
    char **sorts;                     /* one text for each descriptor */
    size_t count;
};

/* A line has these fields: number, local address:port, peer's address:port, state, and the inode
 * tenth. */
static void read_connection(struct census *census, char *line) {
    enum { LOCAL = 1, PEER = 2, STATE = 3, INODE = 9 };
    char *fields[INODE + 1], *rest = NULL;
    struct connection_row row;

    for (int i = 0; i <= INODE; i++) {
        if ((fields[i] = strtok_r(i == 0 ? line : NULL, " ", &rest)) == NULL) {
            return;
        }
    }
    if (strchr(fields[LOCAL], ':') == NULL || strchr(fields[PEER], ':') == NULL) {
        return;
    }
    row = (struct connection_row){strtoul(strchr(fields[LOCAL], ':') + 1, NULL, 16),
                                  strtoul(strchr(fields[PEER], ':') + 1, NULL, 16),
                                  strtoul(fields[STATE], NULL, 16)};
    if (row.state == TCP_LISTEN_STATE) {
        index_put(&census->listening, row.local_port + 1, 0);
    }
    index_put(&census->by_inode, strtoull(fields[INODE], NULL, 10), census->n_rows);
    census->rows = with_room(census->rows, census->n_rows, sizeof row);
    census->rows[census->n_rows++] = row;
}

static void read_connections(struct census *census, int pid, const char *table) {
    FILE *file = fopen(words_format("/proc/%d/net/%s", pid, table).text, "re");
    char line[512];

    if (file != NULL) {
        while (fgets(line, sizeof line, file) != NULL) {
            read_connection(census, line);
        }
        (void)fclose(file);
    }
}

static char *sort_of_socket(const struct census *census, uint64_t inode) {
    size_t place = index_find(&census->by_inode, inode);
    const struct connection_row *row = place != INDEX_NONE ? &census->rows[place] : NULL;
    bool is_accepted;

    if (row == NULL) {
        return formatted("sockets with no TCP connection");
    }
    is_accepted = index_find(&census->listening, row->local_port + 1) != INDEX_NONE;
    return formatted("TCP connections %s port %lu%s", is_accepted ? "accepted on" : "made to",
                     is_accepted ? row->local_port : row->peer_port,
                     row->state == TCP_CLOSE_WAIT_STATE ? ", which the peer has closed" : "");
}

/* Files whose paths differ only in their numbers are of one sort. */
static char *sort_of(const struct census *census, char *link) {
    char *to = link;

    if (strncmp(link, "socket:[", strlen("socket:[")) == 0) {
        return sort_of_socket(census, strtoull(link + strlen("socket:["), NULL, 10));
    }
    if (strncmp(link, "pipe:", strlen("pipe:")) == 0) {
        return formatted("pipes");
    }
    for (const char *from = link; *from != '\0'; from++) {
        if (!isdigit((unsigned char)*from)) {
            *to++ = *from;
        } else if (!isdigit((unsigned char)from[1])) {
            *to++ = '*';
        }
    }
    *to = '\0';
    return formatted("open on %s", link);
}

static void read_descriptors(struct census *census, int pid) {
    DIR *directory = opendir(words_format("/proc/%d/fd", pid).text);

    if (directory == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        char link[512];
        ssize_t length = readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1);

        if (length > 0) {
            link[length] = '\0';
            census->sorts = with_room(census->sorts, census->count, sizeof *census->sorts);
            census->sorts[census->count++] = sort_of(census, link);
        }
    }
    (void)closedir(directory);
}

static int by_text(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

struct words descriptors_describe(int pid) {
    struct census census = {0};
    struct words words = {""};
    size_t most = 0;

    read_connections(&census, pid, "tcp");
    read_connections(&census, pid, "tcp6");
    read_descriptors(&census, pid);
    if (census.count != 0) {
        qsort(census.sorts, census.count, sizeof *census.sorts, by_text);
    }
    for (size_t i = 0, run = 0; i < census.count; i++) {
        run = i != 0 && strcmp(census.sorts[i], census.sorts[i - 1]) == 0 ? run + 1 : 1;
        if (run > most) {
            most = run;
            words = words_format(" %zu of them are %s.", run, census.sorts[i]);
        }
    }
    for (size_t i = 0; i < census.count; i++) {
        free(census.sorts[i]);
    }
    free(census.sorts);
    free(census.rows);
    index_free(&census.by_inode);
    index_free(&census.listening);
    return words;
}
