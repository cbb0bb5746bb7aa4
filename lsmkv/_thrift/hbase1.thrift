// HBase's Thrift 1 interface. Only the numbers, the types and the method names go over the wire.
// HBase marks no field `required`, but fails without the ones that are marked here.

typedef map<binary, binary> Attributes

enum TThriftServerType { ONE = 1, TWO = 2 }

exception IOError { 1: string message, 2: bool canRetry }
exception IllegalArgument { 1: string message }
exception AlreadyExists { 1: string message }

struct TCell { 1: binary value, 2: i64 timestamp }
struct TColumn { 1: binary columnName, 2: TCell cell }
struct TRowResult { 1: binary row, 2: map<binary, TCell> columns, 3: list<TColumn> sortedColumns }
struct TScan {
  1: binary startRow, 2: binary stopRow, 3: i64 timestamp, 4: list<binary> columns, 5: i32 caching,
  6: binary filterString, 7: i32 batchSize, 8: bool sortColumns, 9: bool reversed,
  10: bool cacheBlocks
}

struct Mutation {
  1: bool isDelete = false, 2: required binary column, 3: binary value, 4: bool writeToWAL = true
}
struct BatchMutation { 1: required binary row, 2: required list<Mutation> mutations }
struct TIncrement {
  1: required binary table, 2: required binary row, 3: required binary column, 4: i64 ammount = 0
}
struct TAppend {
  1: required binary table, 2: required binary row, 3: required list<binary> columns,
  4: required list<binary> values
}

struct ColumnDescriptor {
  1: required binary name, 2: i32 maxVersions = 3, 3: string compression = "NONE",
  4: bool inMemory = false, 5: string bloomFilterType = "NONE", 6: i32 bloomFilterVectorSize = 0,
  7: i32 bloomFilterNbHashes = 0, 8: bool blockCacheEnabled = false, 9: i32 timeToLive = 2147483647
}
struct TRegionInfo {
  1: binary startKey, 2: binary endKey, 3: i64 id, 4: binary name, 5: byte version,
  6: binary serverName, 7: i32 port
}

service Hbase {
  void createTable(1: required binary table, 2: required list<ColumnDescriptor> families)
    throws (1: IOError io, 2: IllegalArgument ia, 3: AlreadyExists exist)
  void deleteTable(1: required binary table) throws (1: IOError io)
  void enableTable(1: required binary table) throws (1: IOError io)
  void disableTable(1: required binary table) throws (1: IOError io)
  bool isTableEnabled(1: required binary table) throws (1: IOError io)
  list<binary> getTableNames() throws (1: IOError io)
  map<binary, bool> getTableNamesWithIsTableEnabled() throws (1: IOError io)
  map<binary, ColumnDescriptor> getColumnDescriptors(1: required binary table)
    throws (1: IOError io)
  list<TRegionInfo> getTableRegions(1: required binary table) throws (1: IOError io)
  TRegionInfo getRegionInfo(1: required binary metaRow) throws (1: IOError io)
  void compact(1: required binary tableOrRegion) throws (1: IOError io)
  void majorCompact(1: required binary tableOrRegion) throws (1: IOError io)

  list<TCell> get(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TCell> getVer(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: required i32 versions, 5: Attributes attributes
  ) throws (1: IOError io)
  list<TCell> getVerTs(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: required i64 timestamp, 5: required i32 versions, 6: Attributes attributes
  ) throws (1: IOError io)

  list<TRowResult> getRow(
    1: required binary table, 2: required binary row, 3: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowWithColumns(
    1: required binary table, 2: required binary row, 3: list<binary> columns,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowTs(
    1: required binary table, 2: required binary row, 3: required i64 timestamp,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowWithColumnsTs(
    1: required binary table, 2: required binary row, 3: list<binary> columns,
    4: required i64 timestamp, 5: Attributes attributes
  ) throws (1: IOError io)

  list<TRowResult> getRows(
    1: required binary table, 2: required list<binary> rows, 3: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowsWithColumns(
    1: required binary table, 2: required list<binary> rows, 3: list<binary> columns,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowsTs(
    1: required binary table, 2: required list<binary> rows, 3: required i64 timestamp,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> getRowsWithColumnsTs(
    1: required binary table, 2: required list<binary> rows, 3: list<binary> columns,
    4: required i64 timestamp, 5: Attributes attributes
  ) throws (1: IOError io)

  void mutateRow(
    1: required binary table, 2: required binary row, 3: required list<Mutation> mutations,
    4: Attributes attributes
  ) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRowTs(
    1: required binary table, 2: required binary row, 3: required list<Mutation> mutations,
    4: required i64 timestamp, 5: Attributes attributes
  ) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRows(
    1: required binary table, 2: required list<BatchMutation> batches, 3: Attributes attributes
  ) throws (1: IOError io, 2: IllegalArgument ia)
  void mutateRowsTs(
    1: required binary table, 2: required list<BatchMutation> batches, 3: required i64 timestamp,
    4: Attributes attributes
  ) throws (1: IOError io, 2: IllegalArgument ia)
  bool checkAndPut(
    1: required binary table, 2: required binary row, 3: required binary column, 5: binary value,
    6: required Mutation put, 7: Attributes attributes
  ) throws (1: IOError io, 2: IllegalArgument ia)

  void deleteAll(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: Attributes attributes
  ) throws (1: IOError io)
  void deleteAllTs(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: required i64 timestamp, 5: Attributes attributes
  ) throws (1: IOError io)
  void deleteAllRow(1: required binary table, 2: required binary row, 3: Attributes attributes)
    throws (1: IOError io)
  void deleteAllRowTs(
    1: required binary table, 2: required binary row, 3: required i64 timestamp,
    4: Attributes attributes
  ) throws (1: IOError io)

  i64 atomicIncrement(
    1: required binary table, 2: required binary row, 3: required binary column,
    4: required i64 amount
  ) throws (1: IOError io, 2: IllegalArgument ia)
  void increment(1: required TIncrement increment) throws (1: IOError io)
  void incrementRows(1: required list<TIncrement> increments) throws (1: IOError io)
  list<TCell> append(1: required TAppend append) throws (1: IOError io)

  i32 scannerOpenWithScan(
    1: required binary table, 2: required TScan scan, 3: Attributes attributes
  ) throws (1: IOError io)
  i32 scannerOpen(
    1: required binary table, 2: required binary start, 3: list<binary> columns,
    4: Attributes attributes
  ) throws (1: IOError io)
  i32 scannerOpenTs(
    1: required binary table, 2: required binary start, 3: list<binary> columns,
    4: required i64 timestamp, 5: Attributes attributes
  ) throws (1: IOError io)
  i32 scannerOpenWithStop(
    1: required binary table, 2: required binary start, 3: required binary stop,
    4: list<binary> columns, 5: Attributes attributes
  ) throws (1: IOError io)
  i32 scannerOpenWithStopTs(
    1: required binary table, 2: required binary start, 3: required binary stop,
    4: list<binary> columns, 5: required i64 timestamp, 6: Attributes attributes
  ) throws (1: IOError io)
  i32 scannerOpenWithPrefix(
    1: required binary table, 2: required binary prefix, 3: list<binary> columns,
    4: Attributes attributes
  ) throws (1: IOError io)
  list<TRowResult> scannerGet(1: required i32 id) throws (1: IOError io, 2: IllegalArgument ia)
  list<TRowResult> scannerGetList(1: required i32 id, 2: required i32 count)
    throws (1: IOError io, 2: IllegalArgument ia)
  void scannerClose(1: required i32 id) throws (1: IOError io, 2: IllegalArgument ia)

  TThriftServerType getThriftServerType()
  string getClusterId()
}
