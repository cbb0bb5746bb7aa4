"""Files into and out of tables that have SQL types. It needs the `[sql]` extra.

`fields` reads text a column at a time, `spellings` knows how people write values, `inference`
chooses one for each column, and `importing` and `exporting` move the rows through Arrow.
"""

from lsmkv._errors import import_extra

import_extra("pyarrow", "sql")
