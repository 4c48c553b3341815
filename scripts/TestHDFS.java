import com.sun.net.httpserver.HttpServer;
import java.io.File;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.crypto.key.KeyProviderFactory;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.metrics2.lib.MutableCounterLong;

/**
 * Runs a real HDFS on loopback for test-stores.sh: one data node and a pair of name nodes, of which the first is
 * the standby. /encrypted/file lies in an encryption zone, and /striped is erasure-coded. A second HDFS, hdfs://faulty,
 * is for the tests that stop data nodes. Once both are ready, their clients' configuration is in DIR/conf/core-site.xml.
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
    startFaulty(dir, client);
    Path draft = Files.createDirectories(dir.resolve("conf")).resolve("draft");
    try (OutputStream out = Files.newOutputStream(draft)) {
      client.writeXml(out);
    }
    Files.move(draft, draft.resolveSibling("core-site.xml"));
    Thread.currentThread().join();
  }

  /**
   * Starts an HDFS with a trash, the protected folder /protected, and two data nodes, which encrypt their traffic and report blocks late. The property
   * test.control is the URL of a server that answers /stop (one data node, without a word to the name node), /start
   * (all that are stopped) and /synced, each with the number of block replicas that the running data nodes have synced.
   */
  static void startFaulty(Path dir, Configuration client) throws Exception {
    Configuration server = new HdfsConfiguration();
    server.setLong("dfs.blocksize", 1 << 20);
    server.setInt("dfs.replication", 2);
    server.setInt("dfs.heartbeat.interval", 1);
    server.setInt("dfs.blockreport.incremental.intervalMsec", 500);
    server.setInt("fs.trash.interval", 60);
    server.set("fs.protected.directories", "/protected");
    server.setBoolean("dfs.namenode.redundancy.considerLoad", false);
    server.setBoolean("dfs.block.access.token.enable", true);
    server.setBoolean("dfs.encrypt.data.transfer", true);
    server.set("dfs.encrypt.data.transfer.algorithm", "rc4");
    server.set("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding");
    MiniDFSCluster cluster = new MiniDFSCluster.Builder(server, new File(dir.toFile(), "faulty")).numDataNodes(2).build();
    cluster.getFileSystem().setPermission(new org.apache.hadoop.fs.Path("/"), new FsPermission((short) 0777));

    var stopped = new ArrayList<MiniDFSCluster.DataNodeProperties>();
    HttpServer control = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    control.createContext("/", exchange -> {
      try (exchange) {
        switch (exchange.getRequestURI().getPath()) {
          case "/stop" -> stopped.add(cluster.stopDataNode(0));
          case "/start" -> {
            while (!stopped.isEmpty()) {
              cluster.restartDataNode(stopped.remove(0), true);
            }
            cluster.waitActive();
          }
          default -> { }
        }
        long synced = 0;
        for (var node : cluster.getDataNodes()) {
          var syncs = node.getMetrics().getClass().getDeclaredField("fsyncCount");
          syncs.setAccessible(true);
          synced += ((MutableCounterLong) syncs.get(node.getMetrics())).value();
        }
        exchange.sendResponseHeaders(200, 0);
        exchange.getResponseBody().write(Long.toString(synced).getBytes());
      } catch (ReflectiveOperationException e) {
        e.printStackTrace();
      }
    });
    control.start();
    client.set("dfs.namenode.rpc-address.faulty", "127.0.0.1:" + cluster.getNameNodePort());
    client.set("test.control", "http://127.0.0.1:" + control.getAddress().getPort());
  }
}
