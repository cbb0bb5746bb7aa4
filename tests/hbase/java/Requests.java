import java.io.IOException;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.*;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;

/** Turns the arguments of lsmkv's calls into the requests of HBase's client. */
class Requests {
  static Put put(Arguments given) {
    Put put = new Put(given.bytes("row"), timestamp(given));
    for (JsonElement pair : given.json().getAsJsonArray("data")) {
      List<byte[]> cell = Arguments.each(pair, Arguments::bytes);
      byte[][] column = column(cell.get(0));
      put.addColumn(column[0], column[1], cell.get(1));
    }
    return given.has("ttl") ? put.setTTL(given.number("ttl")) : put;
  }

  static Delete delete(Arguments given) {
    Delete delete = new Delete(given.bytes("row"), timestamp(given));
    select(given, delete::addFamily, delete::addColumns);
    return delete;
  }

  static Delete deleteVersion(Arguments given) {
    Delete delete = new Delete(given.bytes("row"));
    byte[][] column = column(given.bytes("column"));
    return column.length == 1
        ? delete.addFamilyVersion(column[0], timestamp(given))
        : delete.addColumn(column[0], column[1], timestamp(given));
  }

  static CheckAndMutate checkAndMutate(Arguments given) throws IOException {
    CheckAndMutate.Builder check = CheckAndMutate.newBuilder(given.bytes("row"));
    if (given.has("filter")) {
      check.ifMatches(Filters.of(given.json().get("filter")));
    } else {
      byte[][] column = column(given.bytes("column"));
      check = given.has("expected")
          ? check.ifEquals(column[0], column[1], given.bytes("expected"))
          : check.ifNotExists(column[0], column[1]);
    }
    if (!given.has("delete")) {
      return check.build(put(given.nested("put")));
    }
    Delete delete = delete(given.nested("delete"));
    return given.has("put")
        ? check.build(RowMutations.of(List.of(delete, put(given.nested("put")))))
        : check.build(delete);
  }

  static Get get(byte[] row, Arguments given) throws IOException {
    Get get = new Get(row).readVersions((int) given.number("versions"));
    select(given, get::addFamily, get::addColumn);
    if (given.has("time_range")) {
      List<Long> range = given.list("time_range", JsonElement::getAsLong);
      get.setTimeRange(range.get(0), range.get(1));
    }
    return given.has("filter") ? get.setFilter(Filters.of(given.json().get("filter"))) : get;
  }

  static Scan scan(Arguments given) throws IOException {
    Scan scan = new Scan().readVersions((int) given.number("versions"));
    scan.setReversed(given.flag("reverse")).setRaw(given.flag("raw"));
    select(given, scan::addFamily, scan::addColumn);
    if (given.has("row")) {
      scan.withStartRow(given.bytes("row")).withStopRow(given.bytes("row"), true);
    }
    if (given.has("prefix")) {
      scan.setStartStopRowForPrefixScan(given.bytes("prefix"));
    }
    if (given.has("start")) {
      scan.withStartRow(given.bytes("start"));
    }
    if (given.has("after")) {
      scan.withStartRow(given.bytes("after"), false);
    }
    if (given.has("stop")) {
      scan.withStopRow(given.bytes("stop"));
    }
    if (given.has("limit")) {
      scan.setLimit((int) given.number("limit"));
    }
    if (given.has("time_range")) {
      List<Long> range = given.list("time_range", JsonElement::getAsLong);
      scan.setTimeRange(range.get(0), range.get(1));
    }
    return given.has("filter") ? scan.setFilter(Filters.of(given.json().get("filter"))) : scan;
  }

  /** A family alone, or a family and a qualifier. */
  static byte[][] column(byte[] name) {
    return CellUtil.parseColumn(name);
  }

  private static long timestamp(Arguments given) {
    return given.has("timestamp") ? given.number("timestamp") : HConstants.LATEST_TIMESTAMP;
  }

  private static void select(
      Arguments given, Consumer<byte[]> addFamily, BiConsumer<byte[], byte[]> addColumn) {
    for (byte[] name : given.list("columns", Arguments::bytes)) {
      byte[][] column = column(name);
      if (column.length == 1) {
        addFamily.accept(column[0]);
      } else {
        addColumn.accept(column[0], column[1]);
      }
    }
  }
}
