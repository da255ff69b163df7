/* The linker would write its version there. */
SECTIONS { /DISCARD/ : { *(.comment) } } INSERT AFTER .text;
