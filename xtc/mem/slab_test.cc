#include <sys/mman.h>
#include <sys/resource.h>
#include <xtc_slab.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <random>

#include "platforms/cpu/sanitizer.h"
#include "platforms/os/pages.h"
#include "xtc/mem/test_support.h"

namespace xtc_test {
namespace {

constexpr size_t kKiB = 1 << 10;
constexpr size_t kMiB = 1 << 20;
constexpr size_t kGiB = 1 << 30;
constexpr size_t kChunk = 64 * kKiB;

struct Destroy {
    void operator()(xtc_slab_t *slab) const { xtc_slab_destroy(slab); }
};
using Owned = std::unique_ptr<xtc_slab_t, Destroy>;

xtc_slab_opts_t Options(size_t obj_size, size_t align = 0, size_t chunk_size = 0) {
    xtc_slab_opts_t opts = XTC_SLAB_OPTS_DEFAULT;
    opts.name = "widgets";
    opts.obj_size = obj_size;
    opts.align = align;
    opts.chunk_size = chunk_size;
    return opts;
}

Owned Create(const xtc_slab_opts_t &opts) {
    xtc_slab_t *slab = nullptr;
    EXPECT_EQ(xtc_slab_create(&opts, &slab), XTC_OK) << xtc_last_error();
    return Owned(slab);
}

xtc_slab_stats_t Stats(const Owned &slab) {
    xtc_slab_stats_t stats;
    memset(&stats, 0xff, sizeof stats);
    EXPECT_EQ(xtc_slab_stat(slab.get(), &stats), XTC_OK);
    return stats;
}

std::vector<void *> Allocate(const Owned &slab, size_t count) {
    std::vector<void *> objects(count);
    for (void *&object : objects) {
        object = xtc_slab_alloc(slab.get());
        EXPECT_NE(object, nullptr) << xtc_last_error();
    }
    return objects;
}

bool IsMapped(void *page) {
    unsigned char resident = 0;
    return mincore(page, 1, &resident) == 0;
}

// Fails a test that causes a report and does not take it.
class Slab : public AccountTest {
  protected:
    Slab() {
        xtc_set_report_fn(
            [](const char *line, void *self) { static_cast<Slab *>(self)->reports_ += line; },
            this);
    }
    ~Slab() override {
        xtc_set_report_fn(nullptr, nullptr);
        EXPECT_EQ(reports_, "");
    }

    // Frees what must not be freed: that ends the program, with a line that says why.
    static void ExpectRefused(const Owned &slab, void *pointer, const std::string &why) {
        EXPECT_EXIT(xtc_slab_free(slab.get(), pointer), testing::KilledBySignal(SIGABRT),
                    "xtc_slab_free: .* " + why + " slab \"widgets\"");
    }

    std::string reports_;
};

TEST_F(Slab, RoundsSizesAndAlignsEveryObject) {
    struct Case {
        xtc_slab_opts_t opts;
        size_t align, obj_size, chunk_size;
    };
    for (const Case &each : {
             Case{Options(1), 16, 16, kChunk},
             Case{Options(17, 1), 16, 32, kChunk},
             Case{Options(100, 64), 64, 128, kChunk},
             Case{Options(48, 0, 1), 16, 48, xtc__page_size()},
             Case{Options(48, 0, kChunk + 1), 16, 48, 2 * kChunk},
             Case{Options(kChunk), 16, kChunk, kChunk},
             Case{Options(kChunk + 1), 16, kChunk + 16, 2 * kChunk},
             Case{Options(1, 2 * kMiB), 2 * kMiB, 2 * kMiB, 2 * kMiB},
         }) {
        SCOPED_TRACE(each.obj_size);
        const Owned slab = Create(each.opts);
        EXPECT_EQ(Stats(slab).obj_size, each.obj_size);
        EXPECT_EQ(Stats(slab).chunk_size, each.chunk_size);
        const size_t per_chunk = each.chunk_size / each.obj_size;
        for (void *object : Allocate(slab, 2 * per_chunk + 1)) {
            ASSERT_TRUE(IsAligned(object, each.align));
            memset(object, 1, each.obj_size);
        }
        EXPECT_EQ(Stats(slab).n_chunks, 3U);
        EXPECT_EQ(Stats(slab).n_free, per_chunk - 1);
    }
}

TEST_F(Slab, HoldsTheLargestObject) {
    const Owned slab = Create(Options(kGiB, 2 * kMiB));
    auto *object = static_cast<char *>(xtc_slab_alloc(slab.get()));
    ASSERT_NE(object, nullptr) << xtc_last_error();
    object[0] = object[kGiB - 1] = 1;
    xtc_slab_free(slab.get(), object);
    EXPECT_EQ(xtc_slab_reap(slab.get()), 1);
}

TEST_F(Slab, RefusesBadOptionsAndSaysWhich) {
    struct Case {
        xtc_slab_opts_t opts;
        int code;
        std::string field;
    };
    for (const Case &each : {
             Case{Options(0), XTC_E_INVAL, "obj_size"},
             Case{Options(kGiB + 1), XTC_E_RANGE, "obj_size"},
             Case{Options(SIZE_MAX), XTC_E_RANGE, "obj_size"},
             Case{Options(8, 24), XTC_E_INVAL, "align"},
             Case{Options(8, 4 * kMiB), XTC_E_RANGE, "align"},
             Case{Options(8, 0, kGiB + 1), XTC_E_RANGE, "chunk_size"},
         }) {
        auto *slab = reinterpret_cast<xtc_slab_t *>(this);
        EXPECT_EQ(xtc_slab_create(&each.opts, &slab), each.code) << each.field;
        EXPECT_TRUE(LastErrorHas("xtc_slab_create: " + each.field));
        EXPECT_EQ(slab, nullptr);
    }
}

TEST_F(Slab, NullIsAnErrorOrNothing) {
    const xtc_slab_opts_t opts = Options(8);
    const Owned slab = Create(opts);
    xtc_slab_t *out = nullptr;
    xtc_slab_stats_t stats;
    EXPECT_EQ(xtc_slab_create(nullptr, &out), XTC_E_INVAL);
    xtc_slab_opts_t dirty = Options(8);
    dirty.reserved[7] = 1;
    EXPECT_EQ(xtc_slab_create(&dirty, &out), XTC_E_INVAL);
    EXPECT_EQ(xtc_slab_create(&opts, nullptr), XTC_E_INVAL);
    EXPECT_EQ(xtc_slab_reap(nullptr), XTC_E_INVAL);
    EXPECT_EQ(xtc_slab_stat(nullptr, &stats), XTC_E_INVAL);
    EXPECT_EQ(xtc_slab_stat(slab.get(), nullptr), XTC_E_INVAL);
    EXPECT_EQ(xtc_slab_alloc(nullptr), nullptr);
    EXPECT_TRUE(LastErrorHas("xtc_slab_alloc: the slab is NULL"));
    xtc_slab_destroy(nullptr);
    xtc_slab_free(slab.get(), nullptr);
    EXPECT_EQ(Stats(slab).n_frees, 0U);
    EXPECT_EQ(reports_, "");
    xtc_slab_free(nullptr, &stats);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "the slab is NULL", reports_);
    reports_.clear();
}

TEST_F(Slab, ReapUnmapsOnlyEmptyChunks) {
    const Owned slab = Create(Options(kChunk / 2));
    const int64_t unused = Used();
    const std::vector<void *> objects = Allocate(slab, 6);
    EXPECT_EQ(Used() - unused, static_cast<int64_t>(3 * kChunk));
    EXPECT_EQ(xtc_slab_reap(slab.get()), 0);
    for (const int index : {0, 1, 2}) {
        xtc_slab_free(slab.get(), objects[index]);
    }
    EXPECT_EQ(xtc_slab_reap(slab.get()), 1);
    EXPECT_FALSE(IsMapped(objects[0]));
    EXPECT_TRUE(IsMapped(objects[2]));
    EXPECT_EQ(Used() - unused, static_cast<int64_t>(2 * kChunk));
    EXPECT_EQ(xtc_slab_alloc(slab.get()), objects[2]);
}

TEST_F(Slab, AnEmptyChunkIsUsedLast) {
    const Owned slab = Create(Options(kChunk / 2));
    const std::vector<void *> objects = Allocate(slab, 4);
    for (const int index : {0, 2, 3}) {
        xtc_slab_free(slab.get(), objects[index]);
    }
    EXPECT_EQ(xtc_slab_alloc(slab.get()), objects[0]);
}

TEST_F(Slab, DestroyFreesLiveObjects) {
    Owned slab = Create(Options(kChunk));
    const std::vector<void *> objects = Allocate(slab, 100);
    slab.reset();
    EXPECT_EQ(std::count_if(objects.begin(), objects.end(), IsMapped), 0);
}

TEST_F(Slab, TheCapStopsGrowthButNotReuse) {
    std::string name = "copied\n";
    xtc_slab_opts_t opts = Options(kChunk / 4);
    opts.name = name.c_str();
    const Owned slab = Create(opts);
    name.assign(name.size(), 'x');
    AllowOnly(2 * kChunk);
    const std::vector<void *> objects = Allocate(slab, 8);
    EXPECT_EQ(xtc_slab_alloc(slab.get()), nullptr);
    EXPECT_TRUE(LastErrorHas("xtc_slab_alloc: 65536 more bytes would pass the memory cap"));
    EXPECT_TRUE(LastErrorHas(R"("copied\x0a")"));
    EXPECT_EQ(Stats(slab).n_failed, 1U);
    EXPECT_EQ(Stats(slab).n_allocs, 8U);
    xtc_slab_free(slab.get(), objects[5]);
    EXPECT_EQ(xtc_slab_alloc(slab.get()), objects[5]);

    xtc_slab_t *second = nullptr;
    EXPECT_EQ(xtc_slab_create(&opts, &second), XTC_E_NOMEM);
}

TEST_F(Slab, ThreadsGetEveryObjectThatTheCapAllows) {
    const Owned slab = Create(Options(kChunk / 64));
    AllowOnly(50 * kChunk);
    OnThreads(4, [&](int) { Allocate(slab, 50 * 64 / 4); });
    EXPECT_EQ(Stats(slab).n_free, 0U);
    EXPECT_EQ(Stats(slab).n_failed, 0U);
}

TEST_F(Slab, AChunkThatTheSystemRefusesIsNotCharged) {
    const Owned slab = Create(Options(kGiB));
    const int64_t before = Used();
    rlimit original{};
    ASSERT_EQ(getrlimit(RLIMIT_AS, &original), 0);
    rlimit tight = {kGiB, original.rlim_max};
    if (XTC_ASAN || XTC_TSAN || setrlimit(RLIMIT_AS, &tight) != 0 ||
        getrlimit(RLIMIT_AS, &tight) != 0 || tight.rlim_cur != kGiB) {
        GTEST_SKIP() << "a sanitizer or an emulator is in the way of RLIMIT_AS";
    }
    void *object = xtc_slab_alloc(slab.get());
    ASSERT_EQ(setrlimit(RLIMIT_AS, &original), 0);
    EXPECT_EQ(object, nullptr);
    EXPECT_EQ(xtc_last_errno(), ENOMEM);
    EXPECT_TRUE(LastErrorHas("cannot get 1073741824 bytes for slab \"widgets\""));
    EXPECT_EQ(Used(), before);
}

TEST_F(Slab, APointerThatIsNotALiveObjectAborts) {
    const Owned slab = Create(Options(48));
    const Owned other = Create(Options(48, 0, 4 * kMiB));
    auto *first = static_cast<char *>(xtc_slab_alloc(slab.get()));
    void *foreign = memset(xtc_slab_alloc(other.get()), 3, 48);
    int on_the_stack = 0;

    ExpectRefused(slab, foreign, "does not belong to");
    ExpectRefused(other, first, "does not belong to");
    ExpectRefused(slab, &on_the_stack, "does not belong to");
    ExpectRefused(slab, reinterpret_cast<void *>(64), "does not belong to");
    ExpectRefused(slab, first + 16, "is not the start of an object of");
    ExpectRefused(slab, first + kChunk / 48 * 48, "is not the start of an object of");
    ExpectRefused(slab, first + 48, "is already free in");
    EXPECT_TRUE(IsFilled(foreign, 48, 3));

    xtc_slab_free(slab.get(), first);
    ExpectRefused(slab, first, "is already free in");
    const std::vector<void *> two = Allocate(slab, 2);
    EXPECT_NE(two[0], two[1]);
    xtc_slab_free(slab.get(), two[0]);
    xtc_slab_free(slab.get(), two[1]);
    EXPECT_EQ(xtc_slab_reap(slab.get()), 1);
    ExpectRefused(slab, first, "does not belong to");
}

// What a slab must hold, worked out from the addresses that it hands out.
class Model {
  public:
    explicit Model(const xtc_slab_opts_t &opts) : slab_(Create(opts)), sizes_(Stats(slab_)) {}

    size_t size() const { return live_.size(); }

    void Alloc() {
        const bool full = Capacity() == live_.size();
        const size_t n_chunks = chunks_.size();
        void *object = xtc_slab_alloc(slab_.get());
        ASSERT_NE(object, nullptr);
        ASSERT_EQ(ChunkOf(object), ChunkOf(static_cast<char *>(object) + sizes_.obj_size - 1));
        chunks_[ChunkOf(object)]++;
        ASSERT_EQ(chunks_.size(), n_chunks + (full ? 1 : 0));
        live_.emplace_back(object, static_cast<unsigned char>(++n_allocs_));
        memset(object, live_.back().second, sizes_.obj_size);
    }

    void Free(size_t index) {
        const auto [object, fill] = live_[index];
        ASSERT_TRUE(IsFilled(object, sizes_.obj_size, fill));
        xtc_slab_free(slab_.get(), object);
        chunks_[ChunkOf(object)]--;
        live_[index] = live_.back();
        live_.pop_back();
    }

    void Reap() {
        const size_t before = chunks_.size();
        for (auto at = chunks_.begin(); at != chunks_.end();) {
            at = at->second == 0 ? chunks_.erase(at) : std::next(at);
        }
        ASSERT_EQ(xtc_slab_reap(slab_.get()), static_cast<int>(before - chunks_.size()));
    }

    void Check() const {
        const xtc_slab_stats_t stats = Stats(slab_);
        ASSERT_EQ(stats.n_inuse, live_.size());
        ASSERT_EQ(stats.n_free, Capacity() - live_.size());
        ASSERT_EQ(stats.n_chunks, chunks_.size());
        ASSERT_EQ(stats.n_allocs, n_allocs_);
        ASSERT_EQ(stats.n_frees, n_allocs_ - live_.size());
    }

  private:
    uintptr_t ChunkOf(void *address) const {
        return reinterpret_cast<uintptr_t>(address) / sizes_.chunk_size;
    }
    size_t Capacity() const { return chunks_.size() * (sizes_.chunk_size / sizes_.obj_size); }

    Owned slab_;
    xtc_slab_stats_t sizes_;
    std::vector<std::pair<void *, unsigned char>> live_;
    std::map<uintptr_t, int> chunks_; // how many objects are live in each
    uint64_t n_allocs_ = 0;
};

TEST_F(Slab, AgreesWithAModel) {
    for (uint64_t seed = 1; seed <= 24; seed++) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        std::mt19937_64 random(seed);
        Model model(Options(1 + random() % (16 << seed % 9), 0, 4 * kKiB));
        for (int step = 0; step < 4000 && !HasFailure(); step++) {
            const uint64_t alloc_pct = step / 1000 % 2 == 0 ? 80 : 20;
            if (random() % 200 == 0) {
                model.Reap();
            } else if (model.size() == 0 || random() % 100 < alloc_pct) {
                model.Alloc();
            } else {
                model.Free(random() % model.size());
            }
            model.Check();
        }
    }
}

TEST_F(Slab, ThreadsFreeEachOthersObjectsWhileReaping) {
    constexpr size_t kSize = 1024;
    const Owned slab = Create(Options(kSize, 0, 4 * kKiB));
    std::vector<std::atomic<void *>> shelf(64);
    OnThreads(4, [&](int seed) {
        std::mt19937_64 random(seed);
        for (int step = 0; step < 10000; step++) {
            const auto place = static_cast<unsigned char>(random() % shelf.size());
            void *made = step % 2 == 0 ? memset(xtc_slab_alloc(slab.get()), place, kSize) : nullptr;
            void *taken = shelf[place].exchange(made);
            ASSERT_TRUE(taken == nullptr || IsFilled(taken, kSize, place)) << "seed " << seed;
            xtc_slab_free(slab.get(), taken);
            if (random() % 16 == 0) {
                ASSERT_GE(xtc_slab_reap(slab.get()), 0);
            }
        }
    });
    for (void *object : shelf) {
        xtc_slab_free(slab.get(), object);
    }
    EXPECT_EQ(Stats(slab).n_allocs, 20000U);
    EXPECT_EQ(Stats(slab).n_frees, 20000U);
}

TEST_F(Slab, AChildForkedWhileAnotherThreadUsesItCanUseIt) {
    const Owned slab = Create(Options(64));
    void *inherited = memset(xtc_slab_alloc(slab.get()), 6, 64);
    std::atomic<bool> done{false};
    std::thread busy([&] {
        while (!done) {
            xtc_slab_free(slab.get(), xtc_slab_alloc(slab.get()));
        }
    });
    for (int round = 0; round < 50 && !HasFailure(); round++) {
        EXPECT_TRUE(HoldsInChild([&] {
            const bool intact = IsFilled(inherited, 64, 6);
            xtc_slab_free(slab.get(), inherited);
            return intact && xtc_slab_alloc(slab.get()) == inherited && reports_.empty();
        }));
    }
    done = true;
    busy.join();
}

TEST_F(Slab, AsanSeesAUseAfterFreeAndAnOverflow) {
    if (!XTC_ASAN) {
        GTEST_SKIP() << "needs ASan";
    }
    const Owned slab = Create(Options(32));
    void *object = xtc_slab_alloc(slab.get());
    auto *bytes = static_cast<volatile char *>(object);
    EXPECT_DEATH(bytes[32] = 1, "use-after-poison");
    xtc_slab_free(slab.get(), object);
    EXPECT_DEATH(bytes[0] = 1, "use-after-poison");
    EXPECT_DEATH(bytes[31] = 1, "use-after-poison");
}

} // namespace
} // namespace xtc_test
