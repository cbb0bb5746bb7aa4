import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.regionserver.HRegion;
import org.apache.hadoop.hbase.regionserver.HRegionServer;
import org.apache.hadoop.hbase.regionserver.HStore;
import org.apache.hadoop.hbase.regionserver.Store;
import org.apache.hadoop.hbase.regionserver.compactions.CompactionLifeCycleTracker;
import org.apache.hadoop.hbase.regionserver.throttle.NoLimitThroughputController;
import org.apache.hadoop.hbase.util.EnvironmentEdgeManager;
import org.apache.hbase.thirdparty.com.google.common.util.concurrent.MoreExecutors;
import org.apache.hbase.thirdparty.com.google.gson.Gson;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;
import org.apache.hbase.thirdparty.com.google.gson.JsonParser;

/**
 * Runs scripts on HBase: a JSON list of steps on each line of input, their answers on a line of
 * output. Reads and writes go through the native client.
 *
 * <p>It starts an HBase of its own, in the folder that is its argument. Only from inside the
 * process can it set the clock, and know when a flush or compaction has ended.
 */
public class Driver {
  private final HRegionServer server;
  private final Connection connection;
  private final Admin admin;
  private final ScriptClock clock = new ScriptClock();
  private Table table;
  private Arguments schema; // what `table` was created with, unless it has been altered since
  private int tables;

  public static void main(String[] args) throws IOException {
    Thread.setDefaultUncaughtExceptionHandler(Standalone::die);
    PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    Driver driver = new Driver(new File(args[0]));
    Gson gson = new Gson();
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .map(script -> Arguments.each(JsonParser.parseString(script), driver::answer))
        .forEach(answer -> answers.println(gson.toJson(answer)));
    Runtime.getRuntime().halt(0);
  }

  private Driver(File folder) throws IOException {
    Configuration conf = HBaseConfiguration.create();
    conf.setInt(HConstants.ZOOKEEPER_CLIENT_PORT, 0);
    // Only a script's own steps may remove cells.
    conf.setInt("hbase.regionserver.optionalcacheflushinterval", 0);
    conf.setBoolean("hbase.store.delete.expired.storefile", false);
    server = Standalone.start(conf, folder).getRegionServer(0);
    admin = ConnectionFactory.createConnection(with(conf, HConstants.HBASE_CLIENT_PAUSE, 5))
        .getAdmin();
    // This client calls the RegionServer on our own thread, which is how the clock knows us.
    connection = server.createConnection(with(conf, HConstants.HBASE_CLIENT_RETRIES_NUMBER, 1));
    EnvironmentEdgeManager.injectEdge(clock);
  }

  private static Configuration with(Configuration conf, String name, int value) {
    Configuration copy = new Configuration(conf);
    copy.setInt(name, value);
    return copy;
  }

  private Object answer(JsonElement step) {
    Arguments given = new Arguments(step);
    clock.now = given.number("now");
    try {
      return run(given);
    } catch (IOException | RuntimeException | ThreadDeath error) {
      forgetScanners();
      return Map.of("error", error.toString());
    }
  }

  /** A read that fails can leave its read point behind, for which flushes would keep dead cells. */
  private void forgetScanners() {
    try {
      var readPoints = HRegion.class.getDeclaredField("scannerReadPoints");
      readPoints.setAccessible(true);
      for (HRegion region : server.getRegions()) {
        if (!region.getRegionInfo().getTable().isSystemTable()) {
          ((Map<?, ?>) readPoints.get(region)).clear();
        }
      }
    } catch (ReflectiveOperationException error) {
      throw new AssertionError(error);
    }
  }

  private Object run(Arguments given) throws IOException {
    switch (given.text("call")) {
      case "clock" -> {}
      case "create" -> create(given);
      case "alter" -> alter(given);
      case "flush" -> flush();
      case "compact" -> compact();
      case "put" -> table.put(given.list("puts", put -> Requests.put(new Arguments(put))));
      case "delete" -> table.delete(Requests.delete(given));
      case "delete_version" -> table.delete(Requests.deleteVersion(given));
      default -> {
        try (Watchdog watchdog = new Watchdog()) {
          return ask(given);
        }
      }
    }
    return null;
  }

  private Object ask(Arguments given) throws IOException {
    return switch (given.text("call")) {
      case "check" -> table.checkAndMutate(Requests.checkAndMutate(given)).isSuccess();
      case "increment" -> {
        byte[][] column = Requests.column(given.bytes("column"));
        long by = given.number("by");
        yield table.incrementColumnValue(given.bytes("row"), column[0], column[1], by);
      }
      case "append" -> {
        byte[][] column = Requests.column(given.bytes("column"));
        Append append = new Append(given.bytes("row"));
        yield cells(table.append(append.addColumn(column[0], column[1], given.bytes("value"))));
      }
      case "exists" -> table.exists(new Get(given.bytes("row")));
      case "get" -> {
        List<Get> gets = new ArrayList<>();
        for (byte[] row : given.list("rows", Arguments::bytes)) {
          gets.add(Requests.get(row, given));
        }
        yield Arrays.stream(table.get(gets)).map(Driver::cells).toList();
      }
      case "scan" -> {
        List<Object> rows = new ArrayList<>();
        try (ResultScanner scanner = table.getScanner(Requests.scan(given))) {
          scanner.forEach(result -> rows.add(cells(result)));
        }
        yield rows;
      }
      default -> throw new AssertionError("unknown call " + given.text("call"));
    };
  }

  private void create(Arguments given) throws IOException {
    if (given.equals(schema)) {
      empty();
      return;
    }
    if (table != null) {
      admin.disableTable(table.getName());
      admin.deleteTable(table.getName());
      table = null;
      schema = null;
    }
    TableName name = TableName.valueOf("script" + ++tables);
    TableDescriptor empty =
        TableDescriptorBuilder.newBuilder(name).setCompactionEnabled(false).build();
    byte[][] splits = given.list("splits", Arguments::bytes).toArray(byte[][]::new);
    if (splits.length == 0) {
      admin.createTable(withFamilies(empty, given));
    } else {
      admin.createTable(withFamilies(empty, given), splits);
    }
    table = connection.getTable(name, MoreExecutors.newDirectExecutorService());
    schema = given;
  }

  /** Much quicker than a new table, for the many tries that shrink a script. */
  private void empty() throws IOException {
    flush();
    for (HRegion region : server.getRegions(table.getName())) {
      for (HStore store : region.getStores()) {
        var files = store.getStorefiles();
        store.getStoreEngine().replaceStoreFiles(files, List.of(), () -> {}, () -> {});
        store.closeAndArchiveCompactedFiles();
      }
    }
  }

  private void alter(Arguments given) throws IOException {
    flush(); // as reopening the regions would, but by the script's clock
    schema = null;
    admin.modifyTable(withFamilies(table.getDescriptor(), given));
  }

  private static TableDescriptor withFamilies(TableDescriptor before, Arguments given) {
    TableDescriptorBuilder after = TableDescriptorBuilder.newBuilder(before);
    given.nested("families").json().asMap().forEach((text, attributes) -> {
      byte[] name = text.getBytes(StandardCharsets.UTF_8);
      ColumnFamilyDescriptorBuilder family = before.hasColumnFamily(name)
          ? ColumnFamilyDescriptorBuilder.newBuilder(before.getColumnFamily(name))
          : ColumnFamilyDescriptorBuilder.newBuilder(name);
      attributes.getAsJsonObject().asMap().forEach((k, v) -> family.setValue(k, v.getAsString()));
      after.removeColumnFamily(name).setColumnFamily(family.build());
    });
    return after.build();
  }

  private void flush() throws IOException {
    for (HRegion region : server.getRegions(table.getName())) {
      region.flush(true);
    }
  }

  /** A major compaction as a user's request makes it, which also rewrites MOB files. */
  private void compact() throws IOException {
    for (HRegion region : server.getRegions(table.getName())) {
      for (HStore store : region.getStores()) {
        store.triggerMajorCompaction();
        var work = store.requestCompaction(
            Store.PRIORITY_USER, CompactionLifeCycleTracker.DUMMY, null);
        if (work.isPresent()) {
          region.compact(work.get(), store, NoLimitThroughputController.INSTANCE);
        }
      }
    }
  }

  private static List<?> cells(Result result) {
    return result.isEmpty() ? List.of() : result.listCells().stream().map(Driver::cell).toList();
  }

  private static List<?> cell(Cell cell) {
    byte[] column = CellUtil.makeColumn(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell));
    return List.of(
        Arguments.string(CellUtil.cloneRow(cell)),
        Arguments.string(column),
        cell.getTimestamp(),
        Arguments.string(CellUtil.cloneValue(cell)),
        cell.getType().name());
  }
}
