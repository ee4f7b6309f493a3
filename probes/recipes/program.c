#include "probes/recipes/fixture.h"

int main(void) {
    fixture_report("clock");
    return fixture_send();
}
