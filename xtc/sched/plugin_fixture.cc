// A C++ plug-in for plugin_host_fixture.c.

// Pauses inside a handler, and returns the number that a rethrow then carries.
extern "C" int pause_in_catch(int number, void (*pause)()) {
    try {
        try {
            throw number;
        } catch (int) {
            pause();
            throw;
        }
    } catch (int caught) {
        return caught;
    }
}
