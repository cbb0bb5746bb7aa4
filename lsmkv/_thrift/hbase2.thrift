// HBase's Thrift 2 interface. Only the numbers, the types and the method names go over the wire.
// A call that omits a `required` field is refused, by HBase and by lsmkv.

enum TDeleteType { DELETE_COLUMN, DELETE_COLUMNS, DELETE_FAMILY, DELETE_FAMILY_VERSION }
enum TDurability { USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL, FSYNC_WAL }
enum TCompareOperator { LESS, LESS_OR_EQUAL, EQUAL, NOT_EQUAL, GREATER_OR_EQUAL, GREATER, NO_OP }
enum TBloomFilterType { NONE, ROW, ROWCOL, ROWPREFIX_FIXED_LENGTH }
enum TCompressionAlgorithm { LZO, GZ, NONE, SNAPPY, LZ4, BZIP2, ZSTD }
enum TDataBlockEncoding { NONE = 0, PREFIX = 2, DIFF = 3, FAST_DIFF = 4, ROW_INDEX_V1 = 7 }
enum TKeepDeletedCells { FALSE, TRUE, TTL }
enum TConsistency { STRONG = 1, TIMELINE = 2 }
enum TReadType { DEFAULT = 1, STREAM = 2, PREAD = 3 }
enum TThriftServerType { ONE = 1, TWO = 2 }

exception TIOError { 1: string message, 2: bool canRetry }
exception TIllegalArgument { 1: string message }

// Cells

struct TTimeRange { 1: required i64 minStamp, 2: required i64 maxStamp }
struct TColumn { 1: required binary family, 2: binary qualifier, 3: i64 timestamp }
struct TColumnValue {
  1: required binary family, 2: required binary qualifier, 3: required binary value,
  4: i64 timestamp, 5: binary tags, 6: byte type
}
struct TColumnIncrement {
  1: required binary family, 2: required binary qualifier, 3: i64 amount = 1
}
struct TResult {
  1: binary row, 2: required list<TColumnValue> columnValues,
  3: bool stale = false, 4: bool partial = false
}
struct TAuthorization { 1: list<string> labels }
struct TCellVisibility { 1: string expression }

// Reads

struct TGet {
  1: required binary row, 2: list<TColumn> columns, 3: i64 timestamp, 4: TTimeRange timeRange,
  5: i32 maxVersions, 6: binary filterString, 7: map<binary, binary> attributes,
  8: TAuthorization authorizations, 9: TConsistency consistency, 10: i32 targetReplicaId,
  11: bool cacheBlocks, 12: i32 storeLimit, 13: i32 storeOffset, 14: bool existence_only,
  15: binary filterBytes
}
struct TScan {
  1: binary startRow, 2: binary stopRow, 3: list<TColumn> columns, 4: i32 caching,
  5: i32 maxVersions = 1, 6: TTimeRange timeRange, 7: binary filterString, 8: i32 batchSize,
  9: map<binary, binary> attributes, 10: TAuthorization authorizations, 11: bool reversed,
  12: bool cacheBlocks, 13: map<binary, TTimeRange> colFamTimeRangeMap, 14: TReadType readType,
  15: i32 limit, 16: TConsistency consistency, 17: i32 targetReplicaId, 18: binary filterBytes
}

// Writes

struct TPut {
  1: required binary row, 2: required list<TColumnValue> columnValues, 3: i64 timestamp,
  5: map<binary, binary> attributes, 6: TDurability durability, 7: TCellVisibility cellVisibility
}
struct TDelete {
  1: required binary row, 2: list<TColumn> columns, 3: i64 timestamp,
  4: TDeleteType deleteType = 1, 6: map<binary, binary> attributes, 7: TDurability durability
}
struct TIncrement {
  1: required binary row, 2: required list<TColumnIncrement> columns,
  4: map<binary, binary> attributes, 5: TDurability durability,
  6: TCellVisibility cellVisibility, 7: bool returnResults
}
struct TAppend {
  1: required binary row, 2: required list<TColumnValue> columns,
  3: map<binary, binary> attributes, 4: TDurability durability,
  5: TCellVisibility cellVisibility, 6: bool returnResults
}
union TMutation { 1: TPut put, 2: TDelete deleteSingle }
struct TRowMutations { 1: required binary row, 2: required list<TMutation> mutations }

// Schema and regions

struct TTableName { 1: binary ns, 2: required binary qualifier }
struct TColumnFamilyDescriptor {
  1: required binary name, 2: map<binary, binary> attributes, 3: map<string, string> configuration,
  4: i32 blockSize, 5: TBloomFilterType bloomnFilterType, 6: TCompressionAlgorithm compressionType,
  7: i16 dfsReplication, 8: TDataBlockEncoding dataBlockEncoding,
  9: TKeepDeletedCells keepDeletedCells, 10: i32 maxVersions, 11: i32 minVersions, 12: i32 scope,
  13: i32 timeToLive, 14: bool blockCacheEnabled, 15: bool cacheBloomsOnWrite,
  16: bool cacheDataOnWrite, 17: bool cacheIndexesOnWrite, 18: bool compressTags,
  19: bool evictBlocksOnClose, 20: bool inMemory
}
struct TTableDescriptor {
  1: required TTableName tableName, 2: list<TColumnFamilyDescriptor> columns,
  3: map<binary, binary> attributes, 4: TDurability durability
}
struct TNamespaceDescriptor { 1: required string name, 2: map<string, string> configuration }
struct TServerName { 1: required string hostName, 2: i32 port, 3: i64 startCode }
struct THRegionInfo {
  1: required i64 regionId, 2: required binary tableName, 3: binary startKey, 4: binary endKey,
  5: bool offline, 6: bool split, 7: i32 replicaId
}
struct THRegionLocation { 1: required TServerName serverName, 2: required THRegionInfo regionInfo }

// lsmkv keeps no slow log, so it reads and writes no field of these two.
struct TLogQueryFilter {}
struct TOnlineLogRecord {}

service THBaseService {
  bool exists(1: required binary table, 2: required TGet tget) throws (1: TIOError io)
  list<bool> existsAll(1: required binary table, 2: required list<TGet> tgets)
    throws (1: TIOError io)
  TResult get(1: required binary table, 2: required TGet tget) throws (1: TIOError io)
  list<TResult> getMultiple(1: required binary table, 2: required list<TGet> tgets)
    throws (1: TIOError io)

  void put(1: required binary table, 2: required TPut tput) throws (1: TIOError io)
  void putMultiple(1: required binary table, 2: required list<TPut> tputs) throws (1: TIOError io)
  void deleteSingle(1: required binary table, 2: required TDelete tdelete) throws (1: TIOError io)
  list<TDelete> deleteMultiple(1: required binary table, 2: required list<TDelete> tdeletes)
    throws (1: TIOError io)
  TResult increment(1: required binary table, 2: required TIncrement tincrement)
    throws (1: TIOError io)
  TResult append(1: required binary table, 2: required TAppend tappend) throws (1: TIOError io)
  void mutateRow(1: required binary table, 2: required TRowMutations trowMutations)
    throws (1: TIOError io)

  bool checkAndPut(
    1: required binary table, 2: required binary row, 3: required binary family,
    4: required binary qualifier, 5: binary value, 6: required TPut tput
  ) throws (1: TIOError io)
  bool checkAndDelete(
    1: required binary table, 2: required binary row, 3: required binary family,
    4: required binary qualifier, 5: binary value, 6: required TDelete tdelete
  ) throws (1: TIOError io)
  bool checkAndMutate(
    1: required binary table, 2: required binary row, 3: required binary family,
    4: required binary qualifier, 5: required TCompareOperator compareOperator, 6: binary value,
    7: required TRowMutations rowMutations
  ) throws (1: TIOError io)

  i32 openScanner(1: required binary table, 2: required TScan tscan) throws (1: TIOError io)
  list<TResult> getScannerRows(1: required i32 scannerId, 2: i32 numRows = 1)
    throws (1: TIOError io, 2: TIllegalArgument ia)
  void closeScanner(1: required i32 scannerId) throws (1: TIOError io, 2: TIllegalArgument ia)
  list<TResult> getScannerResults(
    1: required binary table, 2: required TScan tscan, 3: i32 numRows = 1
  ) throws (1: TIOError io)

  THRegionLocation getRegionLocation(
    1: required binary table, 2: required binary row, 3: bool reload
  ) throws (1: TIOError io)
  list<THRegionLocation> getAllRegionLocations(1: required binary table) throws (1: TIOError io)

  TTableDescriptor getTableDescriptor(1: required TTableName table) throws (1: TIOError io)
  list<TTableDescriptor> getTableDescriptors(1: required list<TTableName> tables)
    throws (1: TIOError io)
  list<TTableDescriptor> getTableDescriptorsByPattern(
    1: string regex, 2: required bool includeSysTables
  ) throws (1: TIOError io)
  list<TTableDescriptor> getTableDescriptorsByNamespace(1: required string name)
    throws (1: TIOError io)
  list<TTableName> getTableNamesByPattern(1: string regex, 2: required bool includeSysTables)
    throws (1: TIOError io)
  list<TTableName> getTableNamesByNamespace(1: required string name) throws (1: TIOError io)
  bool tableExists(1: TTableName tableName) throws (1: TIOError io)

  void createTable(1: required TTableDescriptor desc, 2: list<binary> splitKeys)
    throws (1: TIOError io)
  void modifyTable(1: required TTableDescriptor desc) throws (1: TIOError io)
  void deleteTable(1: required TTableName tableName) throws (1: TIOError io)
  void truncateTable(1: required TTableName tableName, 2: required bool preserveSplits)
    throws (1: TIOError io)
  void enableTable(1: required TTableName tableName) throws (1: TIOError io)
  void disableTable(1: required TTableName tableName) throws (1: TIOError io)
  bool isTableEnabled(1: required TTableName tableName) throws (1: TIOError io)
  bool isTableDisabled(1: required TTableName tableName) throws (1: TIOError io)
  bool isTableAvailable(1: required TTableName tableName) throws (1: TIOError io)
  bool isTableAvailableWithSplit(1: required TTableName tableName, 2: list<binary> splitKeys)
    throws (1: TIOError io)
  void addColumnFamily(1: required TTableName tableName, 2: required TColumnFamilyDescriptor column)
    throws (1: TIOError io)
  void modifyColumnFamily(
    1: required TTableName tableName, 2: required TColumnFamilyDescriptor column
  ) throws (1: TIOError io)
  void deleteColumnFamily(1: required TTableName tableName, 2: required binary column)
    throws (1: TIOError io)

  void createNamespace(1: required TNamespaceDescriptor namespaceDesc) throws (1: TIOError io)
  void modifyNamespace(1: required TNamespaceDescriptor namespaceDesc) throws (1: TIOError io)
  void deleteNamespace(1: required string name) throws (1: TIOError io)
  TNamespaceDescriptor getNamespaceDescriptor(1: required string name) throws (1: TIOError io)
  list<TNamespaceDescriptor> listNamespaceDescriptors() throws (1: TIOError io)
  list<string> listNamespaces() throws (1: TIOError io)

  TThriftServerType getThriftServerType()
  string getClusterId()
  list<TOnlineLogRecord> getSlowLogResponses(
    1: set<TServerName> serverNames, 2: TLogQueryFilter logQueryFilter
  ) throws (1: TIOError io)
  list<bool> clearSlowLogResponses(1: set<TServerName> serverNames) throws (1: TIOError io)
}
