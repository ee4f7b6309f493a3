# shellcheck shell=bash
# Projects that take libxtc from the dist archive.

# shellcheck source=testdata/consumers/common.sh
source testdata/consumers/common.sh

MODE=$(probes/mode.sh)
export CFLAGS="-std=c11 -Wall -Wextra -pedantic -Werror"
export CXXFLAGS="-std=c++17 -Wall -Wextra -pedantic -Werror"

# unpack [FOLDER]
unpack() {
    PREFIX=$SCRATCH/${1:-unpacked}
    mkdir "$PREFIX"
    tar -C "$PREFIX" -xzf "$ARCHIVE" --strip-components=1
    export PKG_CONFIG_LIBDIR=$PREFIX/lib/pkgconfig
}

expect_shared() {
    local program
    for program; do
        [[ $(readelf -d "$program") == *"[libxtc.so.2]"* ]] || fail "$program has no libxtc.so.2"
    done
    expect_answers "$MODE" "$@"
}

# A static link takes only the objects that a program uses, and so only their probes.
expect_static() {
    rm -f "$PREFIX"/lib/libxtc*
    expect_answers "$MODE" "$@"
    [[ $MODE == none || $(readelf -n "$1") == *msg__send* ]] || fail "$1 has no probes"
}

test_pkg_config_shared() {
    need pkg-config make c++
    unpack
    enter pkg-config
    make
    expect_shared ./app ./app_cxx
    expect_equal version "C 42 $(pkg-config --modversion xtc) $MODE" "$(./app)"
}

test_pkg_config_static() {
    need pkg-config make c++
    unpack
    enter pkg-config
    make PACKAGE=xtc-static
    expect_static ./app ./app_cxx
}

test_pkg_config_with_a_static_libc() {
    local flags
    need pkg-config c++
    unpack
    enter
    read -r -a flags <<<"$(pkg-config --static --cflags --libs xtc)"
    "$CC" -static app.c "${flags[@]}" -o app
    c++ -static app.cc "${flags[@]}" -o app_cxx
    expect_static ./app ./app_cxx
    [[ $(readelf -lW app) == *GNU_EH_FRAME* ]] || fail "the profiler has no tables"
}

test_cmake_shared_and_static() {
    need cmake make c++
    unpack "a folder with spaces"
    enter cmake
    cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    cmake --build build
    expect_equal "protected compilations" 4 "$(grep -c stack-clash build/compile_commands.json)"
    expect_shared build/app build/app_cxx
    expect_static build/app_static build/app_cxx_static
}

# unpack_with_adapters [PROJECT]
unpack_with_adapters() {
    need pkg-config cmake make
    unpack
    unset PKG_CONFIG_LIBDIR
    export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
    (($(find "$PREFIX/lib" -name 'libxtc-*.a' | wc -l) == 4)) || skip "an adapter's library is missing"
    enter "${1:-adapters}"
}

test_adapters_through_pkg_config() {
    local kind flags
    unpack_with_adapters
    for kind in "" -static; do
        read -r -a flags <<<"$(pkg-config --cflags --libs xtc-{curl,hiredis,pq,tls}"$kind")"
        "$CC" -Wall -Wextra -Werror adapters.c "${flags[@]}" -Wl,-rpath,"$PREFIX/lib" -o "app$kind"
        expect_equal "app$kind" "4 too late" "$("./app$kind")"
    done
    [[ $(readelf -d app) == *libxtc-tls.so.2* && $(readelf -d app-static) != *"[libxtc"* ]] ||
        fail "they are not linked as their names say"
}

test_adapters_through_cmake_which_says_what_is_missing() {
    unpack_with_adapters
    cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX"
    cmake --build build
    expect_equal output "4 too late 4 too late" "$(build/shared) $(build/static)"
    rm "$PREFIX"/lib/libxtc-pq.*
    ! cmake -B second -DCMAKE_PREFIX_PATH="$PREFIX" &>log || fail "pq was found"
    grep -q libpq-dev log || fail "$(<log)"
}

test_tls_services_through_pkg_config_and_cmake() {
    local flags
    unpack_with_adapters secure
    read -r -a flags <<<"$(pkg-config --cflags --libs xtc-tls-static)"
    "$CC" secure.c "${flags[@]}" -o secure
    c++ -std=c++17 secure.cc "${flags[@]}" -o secure_cxx
    expect_secure_answers .
    cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX"
    cmake --build build
    expect_secure_answers build
}

# finds VERSION
finds() {
    rm -rf build
    printf 'cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n' >CMakeLists.txt
    printf 'find_package(xtc %s REQUIRED)\n' "$1" "$1" >>CMakeLists.txt
    cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX" -Wno-dev &>cmake.log
}

test_cmake_weighs_the_version() {
    local version
    need cmake make
    unpack
    enter
    for version in "" 2 2.0 "2.0...<3"; do
        finds "$version" || fail "'$version' is refused: $(<cmake.log)"
    done
    for version in 1.0 2.999 3; do
        ! finds "$version" || fail "$version is accepted"
    done
}

test_the_manual_shows_these_projects() {
    expect_listed docs/using.md "$CONSUMERS/cmake/CMakeLists.txt"
    expect_listed docs/using.md "$CONSUMERS/pkg-config/Makefile"
}
