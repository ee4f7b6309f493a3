#include "tools/xtc/text/cxx_name.h"

#include <stdbool.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void remove_parentheses(char *name) {
    char *to = name;
    int depth = 0;

    for (const char *from = name; *from != '\0'; from++) {
        if (starts_with(from, "(anonymous namespace)::")) {
            from += strlen("(anonymous namespace)::") - 1;
        } else if (*from == '(' || (*from == ')' && depth > 0)) {
            depth += *from == '(' ? 1 : -1;
            from += depth == 0 && starts_with(from, ") const") ? strlen(" const") : 0;
        } else if (depth == 0) {
            *to++ = *from;
        }
    }
    *to = '\0';
}

char *cxx_name_shorten(char *name) {
    char *space, *open, *end;

    if (strstr(name, "operator") != NULL) {
        return name; /* its brackets and spaces may be part of its name */
    }
    remove_parentheses(name);
    open = name + strcspn(name, "<");
    while ((space = strchr(name, ' ')) != NULL && space < open) {
        name = space + 1;
    }
    if (starts_with(name, "xtc::") && *open == '<' && (end = strrchr(open, '}')) != NULL) {
        end[1] = '\0';
        return open + 1;
    }
    return name;
}
