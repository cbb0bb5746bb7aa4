import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.thrift.ThriftServer;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/**
 * Apache HBase in one process. Arguments: a folder; the ports of Thrift 1, Thrift 2, Thrift 2 over
 * HTTP and Thrift 2 over HTTPS; and the password of the folder's store.p12.
 */
public class Standalone {
  public static void main(String[] args) {
    // Half an HBase is of no use, and its other threads would keep the process alive.
    Thread.setDefaultUncaughtExceptionHandler(Standalone::die);
    Configuration conf = HBaseConfiguration.create();
    start(conf, new File(args[0]));
    serve(new ThriftServer(new Configuration(conf)), args[1]);
    serve(new org.apache.hadoop.hbase.thrift2.ThriftServer(new Configuration(conf)), args[2]);
    conf = new Configuration(conf);
    conf.setBoolean("hbase.regionserver.thrift.http", true);
    serve(new org.apache.hadoop.hbase.thrift2.ThriftServer(new Configuration(conf)), args[3]);
    conf.setBoolean("hbase.thrift.ssl.enabled", true);
    conf.set("hbase.thrift.ssl.keystore.store", new File(args[0], "store.p12").getPath());
    conf.set("hbase.thrift.ssl.keystore.type", "pkcs12");
    conf.set("hbase.thrift.ssl.keystore.password", args[5]);
    serve(new org.apache.hadoop.hbase.thrift2.ThriftServer(conf), args[4]);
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
