import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.thrift.ThriftServer;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/** Apache HBase in one process. Arguments: a folder, the Thrift 1 port, the Thrift 2 port. */
public class Standalone {
  public static void main(String[] args) {
    // Half an HBase is of no use, and its other threads would keep the process alive.
    Thread.setDefaultUncaughtExceptionHandler(Standalone::die);
    Configuration conf = HBaseConfiguration.create();
    start(conf, new File(args[0]));
    serve(new ThriftServer(new Configuration(conf)), args[1]);
    serve(new org.apache.hadoop.hbase.thrift2.ThriftServer(new Configuration(conf)), args[2]);
  }

  /** Starts ZooKeeper, a Master and a RegionServer, and returns when tables can be created. */
  static LocalHBaseCluster start(Configuration conf, File folder) {
    conf.set(HConstants.HBASE_DIR, new File(folder, "root").toURI().toString());
    conf.set("hbase.tmp.dir", new File(folder, "tmp").getPath());
    try {
      MiniZooKeeperCluster zooKeeper = new MiniZooKeeperCluster(conf);
      zooKeeper.addClientPort(conf.getInt(HConstants.ZOOKEEPER_CLIENT_PORT, 0));
      int port = zooKeeper.startup(new File(folder, "zookeeper"));
      if (port < 0) {
        throw new IllegalStateException("ZooKeeper's port is taken");
      }
      conf.setInt(HConstants.ZOOKEEPER_CLIENT_PORT, port);
      LocalHBaseCluster cluster = new LocalHBaseCluster(conf);
      cluster.startup();
      return cluster;
    } catch (Exception error) {
      throw new IllegalStateException("HBase did not start", error);
    }
  }

  private static void serve(ThriftServer server, String port) {
    Runnable run = () -> {
      try {
        server.run(new String[] {"--port", port, "start"});
      } catch (Exception error) {
        die(Thread.currentThread(), error);
      }
    };
    new Thread(run, "thrift-" + port).start();
  }

  static void die(Thread thread, Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
