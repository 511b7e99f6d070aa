#include "fiber.hpp"

#if WAVETILE_SIM_OWN_SWITCH

extern "C" void wavetile_sim_switch(void** suspended, void* resumed);

// Saves the registers that the System V ABI has a callee keep, and exchanges stacks.
asm(R"(
  .pushsection .text
  .globl wavetile_sim_switch
  .hidden wavetile_sim_switch
  .type wavetile_sim_switch, @function
wavetile_sim_switch:
  .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
  .endr
  ret
  .size wavetile_sim_switch, . - wavetile_sim_switch
  .popsection
)");

#endif

namespace wavetile::sim::detail {

#if WAVETILE_SIM_OWN_SWITCH

void Fiber::restart(std::byte* stack, std::size_t stack_bytes, void (*entry)()) {
  constexpr int saved_registers = 6;
  // As if `entry` had been called from address 0, which also ends a debugger's backtrace.
  void** top = reinterpret_cast<void**>(stack + stack_bytes);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(entry);
  stack_pointer_ = static_cast<void*>(top - 2 - saved_registers);
}

void Fiber::switch_to(Fiber& other) { wavetile_sim_switch(&stack_pointer_, other.stack_pointer_); }

#else

void Fiber::restart(std::byte* stack, std::size_t stack_bytes, void (*entry)()) {
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack;
  context_.uc_stack.ss_size = stack_bytes;
  context_.uc_link = nullptr;
  makecontext(&context_, entry, 0);
}

void Fiber::switch_to(Fiber& other) { swapcontext(&context_, &other.context_); }

#endif

}  // namespace wavetile::sim::detail
