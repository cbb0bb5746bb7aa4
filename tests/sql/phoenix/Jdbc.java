import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Runs each line of its input in Phoenix, and prints the rows or the error. See __init__.py. */
public class Jdbc {
  private static final BigInteger SECOND = BigInteger.valueOf(1_000_000_000);
  private static Connection connection;

  public static void main(String[] args) throws Exception {
    PrintStream answers = System.out;
    System.setOut(System.err);
    connection = DriverManager.getConnection("jdbc:phoenix+zk:127.0.0.1:12181");
    connection.setAutoCommit(true);
    Gson json = new Gson();
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = lines.readLine()) != null; ) {
      JsonArray request = json.fromJson(line, JsonArray.class);
      Object answer;
      try {
        answer = run(request.get(0).getAsString(), request.get(1).getAsJsonArray());
      } catch (Exception error) {
        answer = error.toString();
      }
      answers.println(json.toJson(answer));
    }
    System.exit(0);
  }

  private static List<List<String>> run(String sql, JsonArray parameters) throws SQLException {
    List<List<String>> rows = new ArrayList<>();
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      int place = 1;
      for (JsonElement each : parameters) {
        String type = each.getAsJsonArray().get(0).getAsString();
        JsonElement text = each.getAsJsonArray().get(1);
        statement.setObject(place++, text.isJsonNull() ? null : parse(type, text.getAsString()));
      }
      if (statement.execute()) {
        for (ResultSet found = statement.getResultSet(); found.next(); ) {
          List<String> row = new ArrayList<>();
          for (int column = 1; column <= found.getMetaData().getColumnCount(); column++) {
            row.add(text(found.getObject(column)));
          }
          rows.add(row);
        }
      }
    }
    return rows;
  }

  private static Object parse(String type, String text) throws SQLException {
    if (type.endsWith(" ARRAY")) {
      String element = type.replace(" ARRAY", "");
      List<Object> values = new ArrayList<>();
      for (String each : text.split(" ")) {
        values.add(parse(element, each));
      }
      return connection.createArrayOf(element, values.toArray());
    }
    return switch (type.replaceAll("\\(.*", "")) {
      case "VARCHAR", "CHAR" -> new String(HexFormat.of().parseHex(text), StandardCharsets.UTF_8);
      case "VARBINARY", "BINARY" -> HexFormat.of().parseHex(text);
      case "BOOLEAN" -> Boolean.valueOf(text);
      case "TINYINT" -> Byte.valueOf(text);
      case "SMALLINT" -> Short.valueOf(text);
      case "INTEGER", "INT" -> Integer.valueOf(text);
      case "BIGINT", "LONG" -> Long.valueOf(text);
      case "FLOAT" -> Float.valueOf((float) Double.longBitsToDouble(Long.parseLong(text)));
      case "DOUBLE" -> Double.valueOf(Double.longBitsToDouble(Long.parseLong(text)));
      case "DECIMAL" -> new BigDecimal(text);
      case "DATE" -> new java.sql.Date(instant(text).toEpochMilli());
      case "TIME" -> new java.sql.Time(instant(text).toEpochMilli());
      case "TIMESTAMP" -> Timestamp.from(instant(text));
      default -> throw new IllegalArgumentException(type);
    };
  }

  private static Instant instant(String nanoseconds) {
    BigInteger[] parts = new BigInteger(nanoseconds).divideAndRemainder(SECOND);
    return Instant.ofEpochSecond(parts[0].longValueExact(), parts[1].longValue());
  }

  private static String text(Object value) throws SQLException {
    if (value instanceof Array array) {
      List<String> texts = new ArrayList<>();
      for (int at = 0; at < java.lang.reflect.Array.getLength(array.getArray()); at++) {
        texts.add(text(java.lang.reflect.Array.get(array.getArray(), at)));
      }
      return String.join(" ", texts);
    }
    if (value instanceof java.util.Date date) {
      Instant at = date instanceof Timestamp ? date.toInstant() : Instant.ofEpochMilli(date.getTime());
      BigInteger whole = BigInteger.valueOf(at.getEpochSecond()).multiply(SECOND);
      return whole.add(BigInteger.valueOf(at.getNano())).toString();
    }
    if (value instanceof Float || value instanceof Double) {
      return Long.toString(Double.doubleToLongBits(((Number) value).doubleValue()));
    }
    if (value instanceof BigDecimal number) {
      return number.stripTrailingZeros().toPlainString();
    }
    if (value instanceof String string) {
      value = string.getBytes(StandardCharsets.UTF_8);
    }
    if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    }
    return value == null ? null : value.toString();
  }
}
