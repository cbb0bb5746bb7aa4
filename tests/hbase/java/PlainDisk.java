import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local disk without permissions. Lacking its native library, Hadoop starts a `chmod` or an
 * `ls` process for each file that it touches, which is most of the cost of a small flush.
 */
public class PlainDisk extends LocalFileSystem {
  public PlainDisk() {
    super(new Raw());
  }

  private static class Raw extends RawLocalFileSystem {
    @Override
    public void setPermission(Path path, FsPermission permission) {}

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
      File file = pathToFile(path);
      if (!file.exists()) {
        throw new FileNotFoundException("File " + path + " does not exist");
      }
      return new FileStatus(
          file.length(),
          file.isDirectory(),
          1,
          getDefaultBlockSize(path),
          file.lastModified(),
          makeQualified(new Path(file.getPath())));
    }
  }
}
