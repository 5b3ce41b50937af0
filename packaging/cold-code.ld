/* The kernel maps 64 KiB around each page that is run, so code that is seldom run costs memory
   unless it lies apart. A pattern that matches nothing does no harm. */
SECTIONS {
    .text.cold : {
        *(.text.*fmt..Debug*)
        *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*miniz_oxide* .text.*rustc_demangle*)
        *(.text.*clap_builder6output* .text.*clap_builder..output* .text.*clap_builder5error* .text.*annotate_snippets*)
        *(.text.*aws_sdk_sts*)
        *(.text.*bollard*)
        *(.text.*prometheus_client*)
        *(.text.*6report7wording*)
    }
} INSERT AFTER .text;
