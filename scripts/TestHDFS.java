import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;

/**
 * Runs a real HDFS on loopback for test-stores.sh: one data node and a pair of name nodes, of which the first is
 * the standby. /encrypted/file lies in an encryption zone, and /striped is erasure-coded. Once it is ready, it writes
 * its clients' configuration to DIR/conf/core-site.xml.
 */
public class TestHDFS {
  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Configuration server = new HdfsConfiguration();
    server.setLong("dfs.blocksize", 1 << 20); // so that small files have several blocks
    server.setInt("dfs.replication", 1);
    server.set("hadoop.security.key.provider.path", "jceks://file" + dir.resolve("keys.jceks"));
    KeyProvider keys = KeyProviderFactory.getProviders(server).get(0);
    keys.createKey("key", KeyProvider.options(server));
    keys.flush();
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(server, new File(dir.toFile(), "data"))
        .nnTopology(MiniDFSNNTopology.simpleHATopology()).numDataNodes(1).build();
    cluster.transitionToActive(1);
    var files = cluster.getFileSystem(1);
    files.setPermission(new org.apache.hadoop.fs.Path("/"), new FsPermission((short) 0777));
    var zone = new org.apache.hadoop.fs.Path("/encrypted");
    files.mkdirs(zone);
    files.createEncryptionZone(zone, "key");
    try (OutputStream out = files.create(zone.suffix("/file"))) {
      out.write('x');
    }
    var striped = new org.apache.hadoop.fs.Path("/striped");
    files.mkdirs(striped);
    files.setPermission(striped, new FsPermission((short) 0777));
    files.setErasureCodingPolicy(striped, "RS-6-3-1024k");

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", "hdfs://test");
    client.set("dfs.nameservices", "test");
    client.set("dfs.ha.namenodes.test", "nn0,nn1");
    for (int i = 0; i < 2; i++) {
      client.set("dfs.namenode.rpc-address.test.nn" + i, "127.0.0.1:" + cluster.getNameNodePort(i));
    }
    Path draft = Files.createDirectories(dir.resolve("conf")).resolve("draft");
    try (OutputStream out = Files.newOutputStream(draft)) {
      client.writeXml(out);
    }
    Files.move(draft, draft.resolveSibling("core-site.xml"));
    Thread.currentThread().join();
  }
}
