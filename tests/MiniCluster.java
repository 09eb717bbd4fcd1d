import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** HDFS and YARN on loopback. Once they are up, FOLDER/conf is a HADOOP_CONF_DIR for them. */
public class MiniCluster {
    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        var settings = new YarnConfiguration();
        settings.set("yarn.scheduler.capacity.root.queues", "default");
        settings.set("yarn.scheduler.capacity.root.default.capacity", "100");
        settings.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
        settings.set("yarn.minicluster.yarn.nodemanager.resource.memory-mb", "8192");
        settings.set("yarn.nodemanager.disk-health-checker.enable", "false");
        settings.set("yarn.nodemanager.env-whitelist", "JAVA_HOME,JAVA_TOOL_OPTIONS,SPARK_LOCAL_IP");
        settings.set("yarn.nodemanager.force.path", System.getenv("PATH"));
        settings.set("yarn.resourcemanager.bind-host", "127.0.0.1");
        settings.set("yarn.nodemanager.bind-host", "127.0.0.1");
        settings.set("dfs.replication", "1");
        var hdfs = new MiniDFSCluster.Builder(settings, new File(folder.toFile(), "hdfs")).build();
        hdfs.waitActive();
        settings.set("fs.defaultFS", hdfs.getURI().toString());

        var yarn = new MiniYARNCluster("yarn", 1, 1, 1);
        yarn.init(settings);
        yarn.start();
        yarn.waitForNodeManagersToConnect(60_000);

        var found = yarn.getConfig();
        found.unset("net.topology.node.switch.mapping.impl"); // a class that only the mini cluster has
        Path draft = Files.createDirectory(folder.resolve("draft"));
        for (String name : new String[] {"core-site.xml", "yarn-site.xml"}) {
            try (var file = Files.newOutputStream(draft.resolve(name))) {
                found.writeXml(file);
            }
        }
        Files.move(draft, folder.resolve("conf"));
        Thread.sleep(Long.MAX_VALUE);
    }
}
