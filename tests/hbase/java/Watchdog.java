import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Timer;
import java.util.TimerTask;

/** Ends a read that HBase would spin on for ever. It counts CPU time, so a busy machine is fine. */
class Watchdog extends TimerTask implements AutoCloseable {
  private static final long PATIENCE_NANOS = 1_500_000_000L;
  private static final Timer TIMER = new Timer(true);
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

  private final Thread watched = Thread.currentThread();
  private final long start = THREADS.getCurrentThreadCpuTime();

  Watchdog() {
    TIMER.schedule(this, 500, 250);
  }

  @Override
  @SuppressWarnings("deprecation") // the loop takes no notice of an interrupt
  public void run() {
    if (THREADS.getThreadCpuTime(watched.getId()) - start > PATIENCE_NANOS && cancel()) {
      watched.stop();
    }
  }

  @Override
  public void close() {
    cancel();
  }
}
