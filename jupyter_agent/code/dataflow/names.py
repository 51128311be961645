"""What is known of libraries, by name. A name that is in no list may change what it is given."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TABLE_PACKAGES = _words("numpy pandas polars geopandas xarray pyarrow")
PLOT_PACKAGES = _words("matplotlib pylab seaborn missingno mpl_toolkits")
CHART_PACKAGES = _words("altair plotly bokeh holoviews folium plotnine")
DATABASE_PACKAGES = _words("sqlite3 duckdb sqlalchemy psycopg psycopg2 pymysql pyodbc")
#: Their functions give numbers, strings and other things that never change.
SCALAR_PACKAGES = _words(
    "math cmath statistics datetime time decimal fractions unicodedata pathlib platform uuid "
    "secrets base64 timeit gc"
)
#: Their objects change only by methods that say so, such as `fit`.
MODEL_PACKAGES = _words("sklearn statsmodels scipy sympy patsy xgboost lightgbm catboost imblearn")
#: Their functions leave their arguments and the package as they were, but for the lists below.
KNOWN_PACKAGES = (
    TABLE_PACKAGES
    | PLOT_PACKAGES
    | CHART_PACKAGES
    | DATABASE_PACKAGES
    | SCALAR_PACKAGES
    | MODEL_PACKAGES
    | _words(
        "builtins collections itertools functools operator copy re json csv pickle joblib io glob "
        "random heapq bisect shutil tempfile zipfile gzip tarfile typing dataclasses enum abc sys "
        "warnings logging contextlib urllib requests bs4 yaml tqdm IPython PIL skimage wordcloud "
        "tabulate dateutil pytz openpyxl subprocess os string textwrap calendar hashlib pprint "
        "__future__"
    )
)
#: The objects of these may change one another, but not by way of the package.
STATELESS_PACKAGES = KNOWN_PACKAGES | _words(
    "torch torchvision tensorflow keras networkx nltk cv2 ipywidgets dask shapely"
)

#: Importing one of these adds to other packages, as with a method of every frame.
EXTENDING_PACKAGES = _words(
    "janitor cufflinks scienceplots japanize_matplotlib rioxarray swifter sidetable pandas_ta "
    "pandas_bokeh pandas_profiling ydata_profiling"
)

CONSTANTS = _words("nan NaN inf pi e newaxis NA NaT")
SCALAR_BUILTINS = _words(
    "len print display repr str int float bool complex bytes format hash id isinstance issubclass "
    "callable hasattr any all ord chr bin hex oct range dir help input divmod slice"
)
SCALAR_FUNCTIONS = ("os.path.", "os.getcwd", "os.getenv", "re.sub", "re.escape", "json.dumps")
COPYING_BUILTINS = _words("list tuple set frozenset dict sorted bytearray")
ITERATOR_FUNCTIONS = _words(
    "iter map filter zip enumerate reversed reader DictReader finditer iglob scandir walk "
    "StringIO BytesIO"
)
CHANGE_FIRST_ARGUMENT = _words(
    "shuffle put put_along_axis putmask place copyto fill_diagonal at setattr delattr setitem "
    "delitem iadd isub imul iconcat heappush heappop heapify heapreplace heappushpop insort "
    "insort_left insort_right setp"
)
#: Functions and methods of arrays and frames whose result may share the original's memory.
VIEWS = _words(
    "asarray asanyarray ascontiguousarray asmatrix atleast_1d atleast_2d atleast_3d reshape ravel "
    "view transpose squeeze swapaxes moveaxis rollaxis expand_dims broadcast_to diagonal diag flip "
    "fliplr flipud rot90 split array_split hsplit vsplit real imag frombuffer nditer as_strided "
    "sliding_window_view masked_array DataFrame Series to_numpy to_frame head tail get xs items "
    "iterrows itertuples groupby rolling expanding ewm resample pipe"
)
STORING_METHODS = _words("append appendleft add insert setdefault put push __setitem__")
MERGING_METHODS = _words("extend extendleft update")
REMOVING_METHODS = _words(
    "pop popleft popitem remove discard clear sort reverse rotate subtract move_to_end "
    "difference_update intersection_update symmetric_difference_update __delitem__"
)
TABLE_CHANGING_METHODS = _words(
    "insert pop update sort fill put resize itemset partition setflags setfield byteswap extend "
    "insert_column replace_column drop_in_place __setitem__ __delitem__ __iadd__ __imul__"
)
MODEL_CHANGING_PREFIXES = (
    *("fit", "partial_fit", "set", "add_", "remove", "update", "train", "load", "append", "pop"),
    *("eliminate", "sort", "sum_duplicates", "resize", "initialize", "integrate", "random"),
    "grid_search",
)
CHART_COPYING_PREFIXES = (
    *("mark_", "encode", "properties", "transform_", "configure", "interactive", "facet"),
    *("resolve_", "repeat", "add_params", "save", "write_"),
)
SILENT_METHODS = _words(
    "append extend insert add update remove clear sort reverse close seed shuffle to_csv savefig"
)
MASK_METHODS = _words("isna isnull notna notnull isin between contains duplicated isnan isfinite")
READING_METHODS = _words(
    "head tail describe info copy keys values items get count index sum mean median min max std "
    "var corr cov quantile unique nunique value_counts isna isnull notna notnull any all astype "
    "round abs groupby agg aggregate sort_values sort_index reset_index set_index dropna fillna "
    "drop drop_duplicates duplicated rename merge pivot pivot_table melt assign query nlargest "
    "nsmallest idxmax idxmin argmax argmin cumsum tolist item reshape flatten ravel sample select "
    "filter collect show summary predict predict_proba decision_function score transform "
    "inverse_transform conf_int most_common union intersection difference format join split strip "
    "lower upper replace startswith endswith find findall search match group groups json "
    "savefig printSchema toPandas numpy detach size getvalue"
)
READING_PREFIXES = ("get_", "is_", "has_", "to_", "number_of_")
DRAWING_METHODS = _words("plot hist boxplot scatter bar barh pie kde imshow area hexbin box line")
NEW_FIGURES = _words(
    "figure subplots subplot_mosaic pairplot jointplot catplot relplot displot lmplot clustermap "
    "FacetGrid PairGrid JointGrid"
)
#: Functions of known packages that change how later code behaves.
SETTING_PREFIXES = ("set_", "reset_", "register", "enable", "disable", "init_", "output_")
SETTING_FUNCTIONS = _words(
    "use rc rcdefaults switch_backend ion ioff xkcd seterr filterwarnings simplefilter "
    "resetwarnings basicConfig getLogger chdir putenv setrecursionlimit getcontext setcontext "
    "setLevel addHandler setlocale pandas extension load_dotenv addfont"
)
SETTING_OBJECTS = _words("rcParams environ options Config defaults templates renderers")

GENERATORS = _words("default_rng RandomState Random Generator SeedSequence PCG64 MT19937")
#: These draw from NumPy's global generator, unless they are given a seed.
DRAW_FROM_NUMPY = _words(
    "sample rvs train_test_split shuffle resample stripplot permutation_importance KMeans "
    "MiniBatchKMeans TSNE IsolationForest GaussianMixture RandomizedSearchCV ShuffleSplit "
    "StratifiedShuffleSplit RandomForestClassifier RandomForestRegressor ExtraTreesClassifier "
    "ExtraTreesRegressor MLPClassifier MLPRegressor SGDClassifier SGDRegressor make_blobs "
    "make_classification make_regression make_moons make_circles SMOTE"
)
#: Fitting these draws nothing. Many that seem as steady do, such as `SVC` and `Lasso`.
STEADY_MODELS = _words(
    "LinearRegression KNeighborsClassifier KNeighborsRegressor GaussianNB MultinomialNB "
    "StandardScaler MinMaxScaler LabelEncoder OneHotEncoder PolynomialFeatures SimpleImputer "
    "CountVectorizer TfidfVectorizer Pipeline make_pipeline OLS ols Logit logit"
)
CLOCKS = _words(
    "now utcnow today time time_ns perf_counter monotonic process_time ctime default_timer"
)

FILE_WRITERS = _words(
    "to_csv to_parquet to_excel to_json to_pickle to_feather to_hdf to_html to_stata to_netcdf "
    "to_file to_zarr to_latex to_markdown to_xml to_orc savefig save savez savez_compressed "
    "savetxt savemat tofile imsave imwrite dump save_model save_weights ExcelWriter write_text "
    "write_bytes write_csv write_parquet write_json write_ndjson write_ipc write_excel write_html "
    "write_image write_table sink_csv sink_parquet urlretrieve touch"
)
FILE_READERS = _words(
    "load loadtxt genfromtxt fromfile loadmat imread load_model load_weights load_workbook "
    "ExcelFile ParquetFile open_dataset memmap"
)
PATH_METHODS = _words("write_text write_bytes read_text read_bytes touch")
FILE_LOOKERS = _words("exists isfile is_file getsize stat")
FOLDER_LOOKERS = _words("listdir glob iglob rglob iterdir scandir walk isdir is_dir")
FILE_MOVERS = _words(
    "mkdir makedirs remove unlink rmdir rmtree rename replace move copy copy2 copyfile copytree "
    "unpack_archive make_archive symlink system popen"
)
FILE_OPENERS = _words("open ZipFile TarFile GzipFile HDFStore File")
READING_COMMANDS = _words(
    "ls dir cat head tail wc pwd echo grep du df file tree which date whoami free nvidia-smi uname"
)
