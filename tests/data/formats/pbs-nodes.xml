<Data><Node><name>n01</name><state>free</state><np>8</np></Node><Node><name>n02</name><state>down</state><np>4</np></Node></Data>
