<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it names Apache Phoenix, without the HBase and Hadoop that the tests have. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lsmkv</groupId>
  <artifactId>phoenix-for-tests</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <phoenix.version>5.2.1</phoenix.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.phoenix</groupId>
      <artifactId>phoenix-core-server</artifactId>
      <version>${phoenix.version}</version>
      <exclusions>
        <exclusion><groupId>org.apache.hbase</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.hbase.thirdparty</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.phoenix</groupId>
      <artifactId>phoenix-hbase-compat-2.6.0</artifactId>
      <version>${phoenix.version}</version>
    </dependency>
  </dependencies>
</project>
