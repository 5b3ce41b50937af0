/* The kernel maps 64 KiB around each page that is run, so code that is seldom run costs memory
   unless it lies apart. A pattern that matches nothing does no harm. To see what runs, start an
   unstripped daemon in the lab under `qemu-x86_64 -d in_asm`. */
SECTIONS {
    .text.cold : {
        /* A little of each of these runs at every start, so they come first. */
        *(.text.*6report7wording*)
        *(.text.*aws_sdk_sts*)
        *(.text.*fmt..Debug*)
        *(.text.*12backtrace_rs* .text.*gimli* .text.*addr2line* .text.*miniz_oxide* .text.*rustc_demangle*)
        *(.text.*annotate_snippets*)

        /* Help, and errors in the input. */
        *(.text.*clap_builder6output* .text.*clap_builder..output* .text.*clap_builder5error* .text.*serde_saphyr*snippet*)
        /* What only some hosts have. */
        *(.text.*bollard* .text.*docker*)
        *(.text.*rancher*)
        *(.text.*prometheus_client*)
        /* Long lists, large maps, and floats. */
        *(.text.*4sort6stable* .text.*4sort8unstable* .text.*4sort6shared5pivot* .text.*smallsort*_stable*)
        *(.text.*BalancingContext* .text.*flt2dec*)
        /* Features of libraries that are linked, and not used. */
        *(.text.*data_encoding* .text.*moka*base_cache*Inner* .text.*static_stability*)
        *libgcc_eh.a:*(.text*)
        *libc.a:gconv*(.text*)
        *libc.a:*printf*(.text*)
        *libc.a:strto[dfl]*(.text*)
        *libc.a:*case*-*(.text*)
        *libc.a:getaddrinfo.o(.text*)
        *libc.a:res_*(.text*)
        *libc.a:dns-*(.text*)
        *libc.a:ns[sc_]*(.text*)
        /* For other processors than EC2's, and a cipher that is not the first choice. */
        *libc.a:*-sse*(.text*)
        *libc.a:*-rtm.o(.text*)
        *chacha20_poly1305*(.text*)
    }
} INSERT AFTER .text;
