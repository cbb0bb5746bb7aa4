import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.CompareOperator;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;

/** Builds HBase's filters from text in its language, or from `[class name, arguments...]`. */
record Filters(List<JsonElement> call) {
  private Filters(JsonElement array) {
    this(array.getAsJsonArray().asList());
  }

  static Filter of(JsonElement json) {
    if (json.isJsonArray()) {
      return new Filters(json).filter();
    }
    try {
      return new ParseFilter().parseFilterString(Arguments.bytes(json));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private Filter filter() {
    return switch (text(0)) {
      case "FilterList" -> new FilterList(
          text(1).equals("AND")
              ? FilterList.Operator.MUST_PASS_ALL
              : FilterList.Operator.MUST_PASS_ONE,
          Arguments.each(call.get(2), Filters::of));
      case "SkipFilter" -> new SkipFilter(of(call.get(1)));
      case "WhileMatchFilter" -> new WhileMatchFilter(of(call.get(1)));

      case "PrefixFilter" -> new PrefixFilter(bytes(1));
      case "InclusiveStopFilter" -> new InclusiveStopFilter(bytes(1));
      case "PageFilter" -> new PageFilter(number(1));
      case "RowFilter" -> new RowFilter(operator(1), comparator(2));
      case "FuzzyRowFilter" -> new FuzzyRowFilter(
          tuples(1).stream().map(t -> new Pair<>(t.bytes(0), t.bytes(1))).toList());
      case "MultiRowRangeFilter" -> new MultiRowRangeFilter(
          new ArrayList<>(tuples(1).stream().map(Filters::rowRange).toList()));

      case "FamilyFilter" -> new FamilyFilter(operator(1), comparator(2));
      case "QualifierFilter" -> new QualifierFilter(operator(1), comparator(2));
      case "ValueFilter" -> new ValueFilter(operator(1), comparator(2));
      case "KeyOnlyFilter" -> new KeyOnlyFilter(flag(1));
      case "FirstKeyOnlyFilter" -> new FirstKeyOnlyFilter();
      case "ColumnPrefixFilter" -> new ColumnPrefixFilter(bytes(1));
      case "MultipleColumnPrefixFilter" -> new MultipleColumnPrefixFilter(
          call.stream().skip(1).map(Arguments::bytes).toArray(byte[][]::new));
      case "ColumnRangeFilter" -> new ColumnRangeFilter(bound(1), flag(2), bound(3), flag(4));
      case "ColumnCountGetFilter" -> new ColumnCountGetFilter(number(1));
      case "ColumnPaginationFilter" -> new ColumnPaginationFilter(number(1), number(2));
      case "TimestampsFilter" -> new TimestampsFilter(
          call.stream().skip(1).map(JsonElement::getAsLong).toList());

      case "SingleColumnValueFilter" -> withFlags(
          new SingleColumnValueFilter(bytes(1), bytes(2), operator(3), comparator(4)));
      case "SingleColumnValueExcludeFilter" -> withFlags(
          new SingleColumnValueExcludeFilter(bytes(1), bytes(2), operator(3), comparator(4)));
      case "ColumnValueFilter" ->
          new ColumnValueFilter(bytes(1), bytes(2), operator(3), comparator(4));
      case "DependentColumnFilter" -> call.size() > 4
          ? new DependentColumnFilter(bytes(1), bytes(2), flag(3), operator(4), comparator(5))
          : new DependentColumnFilter(bytes(1), bytes(2), flag(3));
      default -> throw new AssertionError("unknown filter " + text(0));
    };
  }

  private Filter withFlags(SingleColumnValueFilter filter) {
    filter.setFilterIfMissing(flag(5));
    filter.setLatestVersionOnly(call.size() <= 6 || flag(6));
    return filter;
  }

  private MultiRowRangeFilter.RowRange rowRange() {
    return new MultiRowRangeFilter.RowRange(bytes(0), flag(1), bytes(2), flag(3));
  }

  private ByteArrayComparable comparator(int at) {
    JsonElement json = call.get(at);
    return json.isJsonArray() ? new Filters(json).comparator() : new BinaryComparator(bytes(at));
  }

  private ByteArrayComparable comparator() {
    return switch (text(0)) {
      case "BinaryComparator" -> new BinaryComparator(bytes(1));
      case "BinaryPrefixComparator" -> new BinaryPrefixComparator(bytes(1));
      case "BinaryComponentComparator" -> new BinaryComponentComparator(bytes(1), number(2));
      case "LongComparator" -> new LongComparator(call.get(1).getAsLong());
      case "BitComparator" -> new BitComparator(bytes(1), BitComparator.BitwiseOp.valueOf(text(2)));
      case "NullComparator" -> new NullComparator();
      case "SubstringComparator" -> new SubstringComparator(Bytes.toString(bytes(1)));
      case "RegexStringComparator" -> new RegexStringComparator(
          Bytes.toString(bytes(1)), Pattern.DOTALL | (flag(2) ? Pattern.CASE_INSENSITIVE : 0));
      default -> throw new AssertionError("unknown comparator " + text(0));
    };
  }

  private CompareOperator operator(int at) {
    return ParseFilter.createCompareOperator(bytes(at));
  }

  private List<Filters> tuples(int at) {
    return Arguments.each(call.get(at), Filters::new);
  }

  private String text(int at) {
    return call.get(at).getAsString();
  }

  private byte[] bytes(int at) {
    return Arguments.bytes(call.get(at));
  }

  /** Where Java says null, lsmkv and the filter language say ''. */
  private byte[] bound(int at) {
    return bytes(at).length == 0 ? null : bytes(at);
  }

  private int number(int at) {
    return call.get(at).getAsInt();
  }

  private boolean flag(int at) {
    return at < call.size() && call.get(at).getAsBoolean();
  }
}
