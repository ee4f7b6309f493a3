/* All of libxtc. The rules that every call follows are at the top of <xtc_base.h>. */
#ifndef XTC_H
#define XTC_H

#include <xtc_adapter.h>
#include <xtc_admin.h>
#include <xtc_aio.h>
#include <xtc_async.h>
#include <xtc_base.h>
#include <xtc_blocking.h>
#include <xtc_chan.h>
#include <xtc_cmd.h>
#include <xtc_deadline.h>
#include <xtc_exec.h>
#include <xtc_future.h>
#include <xtc_group.h>
#include <xtc_inspect.h>
#include <xtc_io.h>
#include <xtc_lockmgr.h>
#include <xtc_log.h>
#include <xtc_loop.h>
#include <xtc_lwlock.h>
#include <xtc_main.h>
#include <xtc_net.h>
#include <xtc_orc.h>
#include <xtc_perfdata.h>
#include <xtc_pool.h>
#include <xtc_preempt.h>
#include <xtc_proc.h>
#include <xtc_prof.h>
#include <xtc_reg.h>
#include <xtc_reply.h>
#include <xtc_runtime.h>
#include <xtc_select.h>
#include <xtc_serve.h>
#include <xtc_sim.h>
#include <xtc_slab.h>
#include <xtc_span.h>
#include <xtc_stats.h>
#include <xtc_stream.h>
#include <xtc_svr.h>
#include <xtc_sync.h>
#include <xtc_tail.h>
#include <xtc_trace.h>

#endif
