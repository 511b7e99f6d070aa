// The memory that the library keeps for calls without a workspace.
#include <gtest/gtest.h>

#include <set>
#include <thread>
#include <vector>
#include <wavetile/runtime/workspace_pool.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {
namespace {

using detail::PooledBlock;
using detail::WorkspacePool;

class Pool : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }

  void TearDown() override {
    for (void* pointer : blocks_)
      EXPECT_EQ(detail::runtime::release(pointer), detail::runtime::Error{});
  }

  PooledBlock* take(std::size_t bytes, Stream stream = nullptr) {
    PooledBlock* block = pool.take(bytes, stream);
    if (block != nullptr) blocks_.insert(block->pointer());
    return block;
  }

  WorkspacePool pool;

 private:
  std::set<void*> blocks_;
};

TEST_F(Pool, ABlockServesAgainOnceItIsBackAndLargeEnough) {
  PooledBlock* const first = take(100);
  ASSERT_NE(first, nullptr);
  EXPECT_NE(take(100), first);
  first->give_back(nullptr);
  EXPECT_NE(take(WorkspacePool::smallest_block + 1), first);
  EXPECT_EQ(take(WorkspacePool::smallest_block), first);

  const auto stream = backend::create_stream();
  first->give_back(nullptr);
  ASSERT_TRUE(synchronize().ok());
  EXPECT_EQ(take(1, static_cast<Stream>(stream.get())), first);
}

TEST_F(Pool, KeepsNoMoreThanItsCapacity) {
  EXPECT_EQ(take(WorkspacePool::capacity + 1), nullptr);
  ASSERT_NE(take(1), nullptr);
  EXPECT_EQ(take(WorkspacePool::capacity / 2 + 1), nullptr);
  EXPECT_NE(take(WorkspacePool::capacity / 2), nullptr);
  EXPECT_EQ(take(WorkspacePool::capacity / 2), nullptr);
}

// A reset of the device frees it in the same way.
TEST_F(Pool, ForgetsABlockThatHasBeenFreed) {
  PooledBlock* const block = pool.take(WorkspacePool::capacity, nullptr);
  ASSERT_NE(block, nullptr);
  block->give_back(nullptr);
  ASSERT_EQ(detail::runtime::release(block->pointer()), detail::runtime::Error{});
  const PooledBlock* const next = take(1);
  ASSERT_NE(next, nullptr);
  EXPECT_EQ(detail::runtime::clear(next->pointer(), 1, nullptr), detail::runtime::Error{});
}

TEST_F(Pool, NeitherServesAGraphNorBreaksItsCapture) {
  if (backend::is_simulator()) GTEST_SKIP() << "the simulator has no graphs";
  const auto captured = backend::create_stream();
  const auto other = backend::create_stream();
  EXPECT_NE(backend::capture(captured.get(),
                             [&] {
                               EXPECT_EQ(take(1, static_cast<Stream>(captured.get())), nullptr);
                               std::jthread([&] {
                                 EXPECT_NE(take(1, static_cast<Stream>(other.get())), nullptr);
                               });
                             }),
            nullptr);
}

}  // namespace
}  // namespace wavetile::test
