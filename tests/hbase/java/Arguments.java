import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.function.Function;
import org.apache.hbase.thirdparty.com.google.gson.JsonElement;
import org.apache.hbase.thirdparty.com.google.gson.JsonObject;

/** The named arguments of one step or filter. Bytes travel as Latin-1 strings. */
record Arguments(JsonObject json) {
  Arguments(JsonElement element) {
    this(element.getAsJsonObject());
  }

  boolean has(String name) {
    return json.has(name) && !json.get(name).isJsonNull();
  }

  boolean flag(String name) {
    return has(name) && json.get(name).getAsBoolean();
  }

  long number(String name) {
    return json.get(name).getAsLong();
  }

  String text(String name) {
    return json.get(name).getAsString();
  }

  byte[] bytes(String name) {
    return bytes(json.get(name));
  }

  Arguments nested(String name) {
    return new Arguments(json.get(name));
  }

  <T> List<T> list(String name, Function<JsonElement, T> convert) {
    return has(name) ? each(json.get(name), convert) : List.of();
  }

  static <T> List<T> each(JsonElement array, Function<JsonElement, T> convert) {
    return array.getAsJsonArray().asList().stream().map(convert).toList();
  }

  static byte[] bytes(JsonElement string) {
    return string.getAsString().getBytes(StandardCharsets.ISO_8859_1);
  }

  static String string(byte[] bytes) {
    return new String(bytes, StandardCharsets.ISO_8859_1);
  }
}
