// A variable that is marked as unique in the process, as g++ marks a template's static member.
__asm__(".pushsection .data\n"
        ".globl instances\n"
        ".type instances, @gnu_unique_object\n"
        ".size instances, 4\n"
        "instances: .long 0\n"
        ".popsection");
