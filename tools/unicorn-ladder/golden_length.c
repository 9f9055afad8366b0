/* Prints the golden run's length as Unicorn counts it, which leaves out the instructions of an IT
 * block whose condition fails. It takes the ladder's first six arguments. */
#define main double_skips
#include "unicorn_ladder.c"
#undef main

static void count(uc_engine *engine, uint64_t address, uint32_t size, void *length)
{
    (void)engine, (void)address, (void)size;
    ++*(long *)length;
}

int main(int argc, char **argv)
{
    if (argc != 7) return 2;
    arm = !strcmp(argv[1], "arm");
    uint32_t ram_base = arm ? 0x20000000 : 0x80100000, sp = ram_base + RAM;
    flash_base = arm ? 0 : 0x80000000;
    pc_reg = arm ? UC_ARM_REG_PC : UC_RISCV_REG_PC;
    stops[0] = strtoul(argv[5], 0, 16), stops[1] = strtoul(argv[6], 0, 16);
    slurp(argv[2], flash, FLASH), slurp(argv[3], ram[0], RAM);

    uc_open(arm ? UC_ARCH_ARM : UC_ARCH_RISCV, arm ? UC_MODE_THUMB | UC_MODE_MCLASS : UC_MODE_RISCV32, &uc);
    uc_mem_map(uc, flash_base, FLASH, UC_PROT_READ | UC_PROT_EXEC), uc_mem_write(uc, flash_base, flash, FLASH);
    uc_mem_map(uc, ram_base, RAM, UC_PROT_READ | UC_PROT_WRITE), uc_mem_write(uc, ram_base, ram[0], RAM);
    uc_reg_write(uc, arm ? UC_ARM_REG_SP : UC_RISCV_REG_SP, &sp);
    uc_ctl_exits_enable(uc), uc_ctl_set_exits(uc, stops, 2);

    long length = 0;
    uc_hook hook;
    uc_hook_add(uc, &hook, UC_HOOK_CODE, count, &length, 1, 0);
    advance(strtoul(argv[4], 0, 16), 1000000000);
    if (pc() != stops[1]) { puts("the golden run did not reach the second stop"); return 2; }
    printf("%ld\n", length);
}
