import static org.apache.hadoop.hbase.CompareOperator.*;

import java.io.IOException;
import java.util.*;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.filter.MultiRowRangeFilter.RowRange;
import org.apache.hadoop.hbase.thrift2.ThriftUtilities;
import org.apache.hadoop.hbase.thrift2.client.ThriftConnection;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;

/**
 * Drives Thrift 2 servers with HBase's own client, and prints what they answer.
 *
 * <p>Each argument starts a section: host:port:transport:protocol, or "filters" for the bytes that
 * this client sends for each filter.
 */
public class JavaClient {
  static final TableName NAME = TableName.valueOf("javaclient:t");
  static final byte[] A = b("a"), B = b("b"), X = b("x"), N = b("n");

  public static void main(String[] sections) throws Exception {
    for (String section : sections) {
      System.out.println("== " + section);
      if (section.equals("filters")) {
        for (Map.Entry<String, Filter> each : filters().entrySet()) {
          String hex = Bytes.toHex(ThriftUtilities.filterFromHBase(each.getValue()));
          System.out.println(each.getKey() + "\t" + hex);
        }
      } else {
        run(section.split(":"));
      }
    }
  }

  static void run(String[] server) throws Exception {
    Configuration conf = new Configuration(false);
    conf.set("hbase.client.connection.impl", ThriftConnection.class.getName());
    conf.set("hbase.thrift.server.name", server[0]);
    conf.set("hbase.thrift.server.port", server[1]);
    conf.setBoolean("hbase.regionserver.thrift.framed", server[2].equals("framed"));
    conf.setBoolean("hbase.regionserver.thrift.compact", server[3].equals("compact"));
    try (Connection connection = ConnectionFactory.createConnection(conf);
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(NAME)) {
      admin.createNamespace(NamespaceDescriptor.create("javaclient").build());
      try {
        create(admin);
        write(table);
        read(table);
        alter(admin, table);
      } finally {
        if (admin.tableExists(NAME)) {
          admin.disableTable(NAME);
          admin.deleteTable(NAME);
        }
        admin.deleteNamespace("javaclient");
      }
    }
  }

  static void create(Admin admin) throws IOException {
    TableDescriptor descriptor =
        TableDescriptorBuilder.newBuilder(NAME)
            .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(A).setMaxVersions(3).build())
            .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(B).build())
            .setColumnFamily(
                ColumnFamilyDescriptorBuilder.newBuilder(b("o"))
                    .setMobEnabled(true)
                    .setMobThreshold(100)
                    .build())
            .setMaxFileSize(1L << 30)
            .build();
    admin.createTable(descriptor, new byte[][] {b("z")});
    describe(admin);
    print("tables", Arrays.asList(admin.listTableNamesByNamespace("javaclient")));
    print("available", admin.isTableAvailable(NAME, new byte[][] {b("z")}));
  }

  static void describe(Admin admin) throws IOException {
    TableDescriptor table = admin.getDescriptor(NAME);
    print("attribute MAX_FILESIZE", table.getMaxFileSize());
    for (ColumnFamilyDescriptor f : table.getColumnFamilies()) {
      print("family", List.of(f.getNameAsString(), f.getMaxVersions(), f.getTimeToLive()));
      print("storage", List.of(f.getBlocksize(), f.getCompressionType(), f.getBloomFilterType()));
      print("attributes for MOB", List.of(f.isMobEnabled(), f.getMobThreshold()));
    }
  }

  static void write(Table table) throws IOException {
    List<Put> puts = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      Put put = new Put(b(String.format("r%02d", i)), 10 + i % 2);
      put.addColumn(A, X, b((i % 5 == 0 ? "Value\n" : "value ") + i));
      put.addColumn(A, b("y" + i % 3), 10, b("y"));
      if (i % 4 != 0) put.addColumn(B, N, Bytes.toBytes(i - 10L));
      puts.add(put);
    }
    table.put(puts);
    table.put(new Put(b("r01")).addColumn(A, X, 20, b("new")).setDurability(Durability.FSYNC_WAL));
    table.put(new Put(b("r02"), 20).addColumn(A, X, b("expired")).setTTL(1000));
    table.put(new Put(b("zmob"), 5).addColumn(b("o"), X, b("large".repeat(50))));
    table.delete(new Delete(b("r03")).addColumns(A, X, 11));
    table.delete(new ArrayList<>(List.of(new Delete(b("r04")), new Delete(b("r06")).addFamily(B))));

    byte[] row = b("zrow");
    print("increment", table.incrementColumnValue(row, B, N, 41));
    print("increment", table.increment(new Increment(row).addColumn(B, N, 1)));
    print("append", table.append(new Append(row).addColumn(A, X, b("p"))));
    Put put = new Put(row, 7).addColumn(A, b("checked"), b("1"));
    print("check", table.checkAndMutate(row, A).qualifier(X).ifEquals(b("q")).thenPut(put));
    print("check", table.checkAndMutate(row, A).qualifier(X).ifMatches(LESS, b("a")).thenPut(put));
    table.mutateRow(
        RowMutations.of(
            List.of(new Delete(row).addFamily(B), new Put(row, 8).addColumn(A, N, b("2")))));
    try {
      table.put(new Put(row).addColumn(b("c"), X, X));
    } catch (IOException error) {
      print("unknown family", error.getCause().getClass().getSimpleName());
    }
  }

  static void read(Table table) throws IOException {
    print("get", table.get(new Get(b("r01")).readAllVersions()));
    print("get", table.get(new Get(b("r01")).addFamily(A).setTimeRange(0, 20)));
    List<Get> gets = List.of(new Get(b("zrow")), new Get(b("r04")), new Get(b("zmob")));
    for (Result result : table.get(gets)) print("gets", result);
    print("exists", Arrays.toString(table.exists(List.of(new Get(b("r04")), new Get(b("r05"))))));
    scan("all", table, new Scan().setCaching(7));
    scan("reversed", table, new Scan().withStartRow(b("r20")).setReversed(true).setCaching(7));
    for (Map.Entry<String, Filter> each : filters().entrySet()) {
      // In one call and one region, since HBase starts a filter afresh in each.
      Scan scan = new Scan().withStopRow(b("s")).setFilter(each.getValue()).setCaching(100);
      scan(each.getKey(), table, scan);
    }
  }

  static void alter(Admin admin, Table table) throws IOException {
    admin.modifyColumnFamily(
        NAME, ColumnFamilyDescriptorBuilder.newBuilder(A).setTimeToLive(86400).build());
    admin.deleteColumnFamily(NAME, B);
    admin.modifyTable(
        TableDescriptorBuilder.newBuilder(admin.getDescriptor(NAME)).setMaxFileSize(1L << 31).build());
    describe(admin);
    admin.disableTable(NAME);
    print("disabled", admin.isTableDisabled(NAME));
    admin.truncateTable(NAME, true);
    print("after truncate", table.get(new Get(b("zmob"))));
  }

  /** By the Python expression for the same filter. */
  static Map<String, Filter> filters() throws IOException {
    Map<String, Filter> all = new LinkedHashMap<>();
    all.put("PrefixFilter('r1')", new PrefixFilter(b("r1")));
    all.put("PageFilter(3)", new PageFilter(3));
    all.put("InclusiveStopFilter('r02')", new InclusiveStopFilter(b("r02")));
    all.put("KeyOnlyFilter(True)", new KeyOnlyFilter(true));
    all.put("FirstKeyOnlyFilter()", new FirstKeyOnlyFilter());
    all.put("ColumnPrefixFilter('y')", new ColumnPrefixFilter(b("y")));
    all.put(
        "MultipleColumnPrefixFilter('n', 'y1')",
        new MultipleColumnPrefixFilter(new byte[][] {N, b("y1")}));
    all.put("ColumnRangeFilter('x', False, 'y1', True)", new ColumnRangeFilter(X, false, b("y1"), true));
    all.put("ColumnCountGetFilter(5)", new ColumnCountGetFilter(5));
    all.put("ColumnPaginationFilter(1, 2)", new ColumnPaginationFilter(1, 2));
    all.put("TimestampsFilter(11, 300)", new TimestampsFilter(List.of(11L, 300L)));
    all.put("FamilyFilter('>', 'a')", new FamilyFilter(GREATER, new BinaryComparator(A)));
    all.put(
        "QualifierFilter('!=', BinaryPrefixComparator('y'))",
        new QualifierFilter(NOT_EQUAL, new BinaryPrefixComparator(b("y"))));
    all.put(
        "RowFilter('<=', BinaryComponentComparator('1', 2))",
        new RowFilter(LESS_OR_EQUAL, new BinaryComponentComparator(b("1"), 2)));
    all.put(
        "RowFilter('=', BitComparator(b'\\0\\0\\1', 'AND'))",
        new RowFilter(EQUAL, new BitComparator(new byte[] {0, 0, 1}, BitComparator.BitwiseOp.AND)));
    all.put(
        "ValueFilter('=', SubstringComparator('ue 1'))",
        new ValueFilter(EQUAL, new SubstringComparator("UE 1")));
    all.put(
        "ValueFilter('=', RegexStringComparator('^V.*5'))",
        new ValueFilter(EQUAL, new RegexStringComparator("^V.*5")));
    all.put(
        "ValueFilter('=', RegexStringComparator('(?-s:VALUE.1)', True))",
        new ValueFilter(EQUAL, new RegexStringComparator("VALUE.1", Pattern.CASE_INSENSITIVE)));
    all.put(
        "ColumnValueFilter('b', 'n', '<', LongComparator(-2))",
        new ColumnValueFilter(B, N, LESS, new LongComparator(-2)));
    all.put(
        "SingleColumnValueFilter('b', 'n', '=', NullComparator(), False, True)",
        new SingleColumnValueFilter(B, N, EQUAL, new NullComparator()));
    var excluding = new SingleColumnValueExcludeFilter(A, X, GREATER_OR_EQUAL, b("value 7"));
    excluding.setFilterIfMissing(true);
    excluding.setLatestVersionOnly(false);
    all.put("SingleColumnValueExcludeFilter('a', 'x', '>=', 'value 7', True, False)", excluding);
    all.put("DependentColumnFilter('b', 'n', True)", new DependentColumnFilter(B, N, true));
    all.put(
        "FuzzyRowFilter([(b'r\\x007', b'\\0\\1\\0')])",
        new FuzzyRowFilter(List.of(new Pair<>(b("r?7"), new byte[] {0, 1, 0}))));
    all.put(
        "MultiRowRangeFilter([('r01', False, 'r05', True), ('r27', True, '', False)])",
        new MultiRowRangeFilter(
            Arrays.asList(new RowRange("r01", false, "r05", true), new RowRange("r27", true, "", false))));
    all.put(
        "SkipFilter(QualifierFilter('!=', 'n'))",
        new SkipFilter(new QualifierFilter(NOT_EQUAL, new BinaryComparator(N))));
    all.put(
        "WhileMatchFilter(RowFilter('<', 'r03'))",
        new WhileMatchFilter(new RowFilter(LESS, new BinaryComparator(b("r03")))));
    all.put(
        "(PrefixFilter('r00') | PrefixFilter('r2')) & KeyOnlyFilter()",
        new FilterList(
            new FilterList(
                FilterList.Operator.MUST_PASS_ONE, new PrefixFilter(b("r00")), new PrefixFilter(b("r2"))),
            new KeyOnlyFilter()));
    all.put("PrefixFilter('')", new FilterList());
    return all;
  }

  static void scan(String label, Table table, Scan scan) throws IOException {
    try (ResultScanner scanner = table.getScanner(scan)) {
      for (Result result : scanner) print(label, result);
    }
  }

  static void print(String label, Object value) {
    if (value instanceof Result result) {
      List<String> cells = new ArrayList<>();
      for (Cell cell : result.isEmpty() ? new Cell[0] : result.rawCells()) {
        cells.add(
            String.join(
                " ",
                Bytes.toString(CellUtil.cloneRow(cell)),
                Bytes.toString(CellUtil.cloneFamily(cell)),
                Bytes.toString(CellUtil.cloneQualifier(cell)),
                cell.getTimestamp() > 1000 ? "now" : "" + cell.getTimestamp(),
                Bytes.toStringBinary(CellUtil.cloneValue(cell))));
      }
      value = cells;
    }
    System.out.println(label + ": " + value);
  }

  static byte[] b(String text) {
    return Bytes.toBytes(text);
  }
}
