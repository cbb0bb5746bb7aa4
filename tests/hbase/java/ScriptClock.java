import java.util.Set;
import org.apache.hadoop.hbase.util.EnvironmentEdge;

/**
 * Shows a script's time to the code that stamps and expires its cells, and the real time to the
 * rest of HBase, whose leases and timeouts need a clock that runs.
 */
class ScriptClock implements EnvironmentEdge {
  private static final Set<String> READERS =
      Set.of("HRegion.java", "HStore.java", "StoreScanner.java");
  private static final StackWalker STACK = StackWalker.getInstance();

  private final Thread driver = Thread.currentThread();
  long now;

  @Override
  public long currentTime() {
    return Thread.currentThread() == driver && forCells() ? now : System.currentTimeMillis();
  }

  /** Looks at the caller above this method, currentTime and EnvironmentEdgeManager. */
  private static boolean forCells() {
    var caller = STACK.walk(frames -> frames.skip(3).findFirst()).orElseThrow();
    return READERS.contains(caller.getFileName());
  }
}
