// A mailbox under random operations, against a deque. XTC_TEST_SEED repeats one seed.
#include <algorithm>
#include <deque>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Model {
  public:
    explicit Model(uint64_t seed)
        : random_(seed), cap_(1 + random_.Below(12)), percent_(1 + random_.Below(100)) {}

    Options SpawnOptions() {
        Options options = Options().Capacity(cap_);
        options.mailbox_watermark_pct = percent_;
        options.mailbox_watermark_user = &callbacks_;
        options.mailbox_watermark_fn = [](xtc_pid_t, size_t, size_t, void *count) {
            ++*static_cast<int *>(count);
        };
        return options;
    }

    void Step() {
        const int choice = random_.Below(10);
        if (choice < 5) {
            SendOne();
        } else if (choice < 6) {
            TakeOldest();
        } else if (choice < 8) {
            TakeMatching();
        } else {
            TakeIntoBuffer();
        }
        CompareCounters();
    }

  private:
    static int StartsWith(const void *msg, size_t size, void *letter) {
        return size > 0 && *static_cast<const char *>(msg) == *static_cast<char *>(letter) ? 1 : 0;
    }

    char AnyLetter() { return static_cast<char>('a' + random_.Below(4)); }

    void SendOne() {
        std::string text = AnyLetter() + std::to_string(accepted_);
        text.resize(random_.Below(1 << random_.Below(10)), '.');
        const int result = xtc_send(xtc_self(), text.data(), text.size());
        if (queue_.size() == cap_) {
            EXPECT_EQ(result, XTC_E_AGAIN);
            refused_++;
            return;
        }
        EXPECT_OK(result);
        queue_.push_back(text);
        accepted_++;
        peak_ = std::max(peak_, queue_.size());
        crossings_ += queue_.size() == (cap_ * percent_ + 99) / 100 ? 1 : 0;
    }

    void ExpectTaken(const std::deque<std::string>::iterator &expected, int result, const void *msg,
                     size_t size) {
        if (expected == queue_.end()) {
            EXPECT_EQ(result, XTC_E_AGAIN);
            return;
        }
        ASSERT_OK(result);
        EXPECT_EQ(std::string(static_cast<const char *>(msg), size), *expected);
        queue_.erase(expected);
    }

    void TakeOldest() {
        xtc_msg_t msg{};
        const int result = xtc_recv_ex(&msg, 0);
        ExpectTaken(queue_.begin(), result, msg.data, msg.size);
        xtc_free(msg.data);
    }

    void TakeMatching() {
        char letter = AnyLetter();
        void *msg = nullptr;
        size_t size = 0;
        const int result = xtc_recv_match(StartsWith, &letter, &msg, &size, 0);
        const auto matches = [&](const std::string &text) { return text[0] == letter; };
        ExpectTaken(std::find_if(queue_.begin(), queue_.end(), matches), result, msg, size);
        xtc_free(msg);
    }

    void TakeIntoBuffer() {
        std::string buffer(random_.Below(40), '?');
        size_t size = 0;
        const int result = xtc_recv_into(buffer.data(), buffer.size(), &size, 0);
        if (!queue_.empty() && queue_.front().size() > buffer.size()) {
            EXPECT_EQ(result, XTC_E_RANGE);
            EXPECT_EQ(size, queue_.front().size());
            return;
        }
        ExpectTaken(queue_.begin(), result, buffer.data(), size);
    }

    void CompareCounters() {
        xtc_proc_info_t info{};
        ASSERT_OK(xtc_proc_info(xtc_self(), &info));
        EXPECT_EQ(info.mbox_len, queue_.size());
        EXPECT_LE(info.mbox_saved, queue_.size());
        EXPECT_EQ(info.mbox_peak, peak_);
        EXPECT_EQ(info.mbox_recv_total, accepted_);
        EXPECT_EQ(info.mbox_drop_total, refused_);
        EXPECT_EQ(callbacks_, crossings_);
    }

    Random random_;
    size_t cap_;
    int percent_;
    std::deque<std::string> queue_;
    size_t peak_ = 0;
    uint64_t accepted_ = 0;
    uint64_t refused_ = 0;
    int crossings_ = 0;
    int callbacks_ = 0;
};

TEST(MailboxModel, AgreesAfterEveryOperation) {
    const int64_t before = MemoryUsed();
    for (const uint64_t seed : Seeds(Scaled(300))) {
        Model model(seed);
        const Body body = [&] {
            for (int step = 0; step < 500 && !HasFailure(); step++) {
                model.Step();
            }
        };
        InProcess(body, model.SpawnOptions());
        EXPECT_EQ(MemoryUsed(), before);
        ASSERT_FALSE(HasFailure()) << "XTC_TEST_SEED=" << seed;
    }
}

} // namespace
} // namespace xtc_test
