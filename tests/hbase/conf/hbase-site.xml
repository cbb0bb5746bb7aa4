<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Everything listens on loopback, and no web page is served. -->
  <property><name>hbase.zookeeper.quorum</name><value>127.0.0.1</value></property>
  <property><name>hbase.zookeeper.property.clientPort</name><value>12181</value></property>
  <property><name>hbase.master.hostname</name><value>localhost</value></property>
  <property><name>hbase.master.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.master.port</name><value>0</value></property>
  <property><name>hbase.master.info.port</name><value>-1</value></property>
  <property><name>hbase.unsafe.regionserver.hostname</name><value>localhost</value></property>
  <property><name>hbase.regionserver.ipc.address</name><value>127.0.0.1</value></property>
  <property><name>hbase.regionserver.port</name><value>0</value></property>
  <property><name>hbase.regionserver.info.port</name><value>-1</value></property>
  <property><name>hbase.regionserver.thrift.ipaddress</name><value>127.0.0.1</value></property>
  <property><name>hbase.thrift.info.port</name><value>-1</value></property>

  <!-- The local disk cannot promise hflush, which the default log writer needs. -->
  <property><name>fs.file.impl</name><value>PlainDisk</value></property>
  <property><name>hbase.unsafe.stream.capability.enforce</name><value>false</value></property>
  <property><name>hbase.wal.provider</name><value>filesystem</value></property>

  <!-- One server: there is nobody to wait for and nothing to balance. -->
  <property><name>hbase.master.wait.on.regionservers.maxtostart</name><value>1</value></property>
  <property><name>hbase.procedure.remote.dispatcher.delay.msec</name><value>1</value></property>
  <property><name>hbase.client.pause</name><value>20</value></property>
  <property><name>hbase.assignment.dispatch.wait.msec</name><value>1</value></property>
  <property><name>hbase.regionserver.handler.count</name><value>8</value></property>

  <!-- Codecs written in Java, since Hadoop's native ones are not here. -->
  <property>
    <name>hbase.io.compress.snappy.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.SnappyCodec</value>
  </property>
  <property>
    <name>hbase.io.compress.lz4.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.Lz4Codec</value>
  </property>
  <property>
    <name>hbase.io.compress.zstd.codec</name>
    <value>org.apache.hadoop.hbase.io.compress.aircompressor.ZstdCodec</value>
  </property>
</configuration>
