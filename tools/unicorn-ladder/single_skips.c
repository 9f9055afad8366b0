/* The baseline for long runs: single skips of one instruction, by the ladder's own means.
 * It takes the ladder's arguments, for Arm only, and prints sampled runs per CPU second. */
#define main double_skips
#include "unicorn_ladder.c"
#undef main

int main(int argc, char **argv)
{
    if (argc != 9 || strcmp(argv[1], "arm")) return 2;
    arm = 1, pc_reg = UC_ARM_REG_PC;
    uint32_t ram_base = 0x20000000, sp = ram_base + RAM;
    stops[0] = strtoul(argv[5], 0, 16), stops[1] = strtoul(argv[6], 0, 16);
    int length = atoi(argv[7]), runs = atoi(argv[8]), spacing = length / RUNGS + 1;
    slurp(argv[2], flash, FLASH), slurp(argv[3], ram[0], RAM);

    uc_open(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS, &uc);
    uc_mem_map(uc, 0, FLASH, UC_PROT_READ | UC_PROT_EXEC), uc_mem_write(uc, 0, flash, FLASH);
    uc_mem_map(uc, ram_base, RAM, UC_PROT_READ | UC_PROT_WRITE), uc_mem_write(uc, ram_base, ram[0], RAM);
    uc_reg_write(uc, UC_ARM_REG_SP, &sp);
    uc_ctl_exits_enable(uc), uc_ctl_set_exits(uc, stops, 2);

    uc_context *rung[RUNGS];
    advance(strtoul(argv[4], 0, 16), 0);
    for (int r = 0; r < RUNGS; r++) {
        uc_context_alloc(uc, &rung[r]), uc_context_save(uc, rung[r]), uc_mem_read(uc, ram_base, ram[r], RAM);
        if (!advance(pc(), spacing) && r < RUNGS - 1) { puts("the golden run ended early"); return 2; }
    }

    srand(1);
    clock_t start = clock();
    for (int n = 0; n < runs; n++) {
        int tick = rand() % length, r = tick / spacing;
        uc_context_restore(uc, rung[r]), uc_mem_write(uc, ram_base, ram[r], RAM);
        if (advance(pc(), tick - r * spacing))
            advance(skip(pc(), 1), 4 * length - tick);
    }
    printf("%.2f\n", runs / ((double)(clock() - start) / CLOCKS_PER_SEC));
}
