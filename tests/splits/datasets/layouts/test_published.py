import pickle

import pytest

from shiftrec.common.errors import ShiftrecError
from shiftrec.splits import ReadOptions, load_dataset

GENRE_FLAGS = "|0|1|0|0|0|1" + "|0" * 13


MOVIELENS_LAYOUTS = [
    {
        "u.data": "3\t8\t5\t970000100\n",
        "u.item": f"8|Café: Two, The (1998)|01-Jan-1998||http://x{GENRE_FLAGS}\n".encode("latin-1"),
    },
    {
        "ml-1m/ratings.dat": "3::8::5::970000100\n",
        "ml-1m/movies.dat": "8::Café: Two, The (1998)::Action|Comedy\n".encode("latin-1"),
    },
    {
        "ratings.csv": "userId,movieId,rating,timestamp\r\n3,8,5.0,970000100\r\n",
        "movies.csv": 'movieId,title,genres\r\n8,"Café: Two, The (1998)",Action|Comedy\r\n',
    },
]


@pytest.mark.parametrize("files", MOVIELENS_LAYOUTS)
def test_movielens_layouts_give_same_interactions_and_features(write_directory, list_rows, files):
    dataset = load_dataset(write_directory(files))
    assert list_rows(dataset.log) == [("3", "8", 970000100)]
    assert list_rows(dataset.side.item_features) == [
        ("8", "Café: Two, The (1998)", "Action Comedy")
    ]


def test_lastfm_layout_gives_all_side_information_with_kgcn_files(write_directory, list_rows):
    files = {
        "user_artists.dat": "userID\tartistID\tweight\r\n5\t40\t812\r\n",
        "user_friends.dat": "userID\tfriendID\r\n5\t61\r\n",
        "artists.dat": 'id\tname\turl\tpictureURL\n40\t"Odd" Al\thttp://x\t\n',
        "tags.dat": "tagID\ttagValue\n1\tpop\n2\tfrançais\n".encode("latin-1"),
        "user_taggedartists.dat": "userID\tartistID\ttagID\n5\t40\t1\n5\t40\t2\n6\t40\t2\n",
        "kg.txt": "0\tmusic.artist.origin\t5001\r\n",
        "item_index2entity_id.txt": "40\t0\r\n",
    }
    side = load_dataset(write_directory(files)).side
    assert list_rows(side.social) == [("5", "61")]
    assert list_rows(side.item_features) == [("40", '"Odd" Al', "français, pop")]
    assert list_rows(side.knowledge) == [("0", "music.artist.origin", "5001")]
    assert list_rows(side.item_entities) == [("40", "0")]


def test_coat_layout_gives_unbiased_sample_propensities_and_features(write_directory, list_rows):
    files = {
        "train.ascii": "0 4\r\n5 2\r\n",
        "test.ascii": "1 5\r\n0 0\r\n",
        "propensities.ascii": "1e-1 2e-1\n3e-1 4e-1\n",
        "user_item_features/item_features.ascii": "1 0\n0 1\n",
    }
    dataset = load_dataset(write_directory(files), ReadOptions(min_rating=4))
    assert list_rows(dataset.log) == [("0", "1"), ("1", "0")]
    assert list_rows(dataset.unbiased) == [("0", "0", False), ("0", "1", True)]
    assert list_rows(dataset.propensities)[1] == ("0", "1", 0.2)
    assert list_rows(dataset.side.item_features) == [("0", 1, 0), ("1", 0, 1)]


def test_kuairec_layout_is_read_from_nested_directory(write_directory, list_rows):
    header = "user_id,video_id,play_duration,video_duration,time,date,timestamp,watch_ratio\n"
    files = {
        "big_matrix.csv": f"{header}9,4,5,2,2020-08-01 12:00:00.250,20200801.0,1596254400.25,2.5\n",
        "small_matrix.csv": f"{header}9,7,2,8,,,,0.25\n9,8,24,8,,,,3\n",
        "social_network.csv": 'user_id,friend_list\n9,"[12, 3]"\n',
        "item_categories.csv": 'video_id,feat\n4,"[14, 6]"\n',
    }
    nested_files = {f"KuaiRec 2.0/data/{name}": content for name, content in files.items()}
    dataset = load_dataset(write_directory(nested_files), ReadOptions(min_rating=2))
    assert list_rows(dataset.log) == [("9", "4", 1596254400.25)]
    assert list_rows(dataset.unbiased) == [("9", "7", False), ("9", "8", True)]
    assert list_rows(dataset.side.social) == [("9", "12"), ("9", "3")]
    assert list_rows(dataset.side.item_features) == [("4", "tag14 tag6")]


def test_kuairand_layout_gives_clicks_and_unbiased_sample(write_directory, list_rows):
    header = "user_id,video_id,date,hourmin,time_ms,is_click,is_like,long_view,is_rand\n"
    files = {
        "log_standard_4_08_to_4_21_pure.csv": f"{header}8,5,20220410,900,1649552400000,1,0,0,0\n",
        "log_standard_4_22_to_5_08_pure.csv": f"{header}8,6,20220425,900,1650848400000,0,1,0,0\n",
        "log_random_4_22_to_5_08_pure.csv": f"{header}8,7,20220425,900,1650848400000,1,0,0,1\n",
    }
    dataset = load_dataset(write_directory(files))
    assert list_rows(dataset.log) == [("8", "5", 1649552400)]
    assert list_rows(dataset.unbiased) == [("8", "7", True)]


def test_yahoo_r3_layout_gives_test_file_as_unbiased_sample(write_directory, list_rows):
    format_name = "ydata-ymusic-rating-study-v1_0-{}.txt".format
    files = {format_name("train"): "2\t317\t5\n3\t640\t1\n", format_name("test"): "2\t9\t3\n"}
    dataset = load_dataset(write_directory(files), ReadOptions(min_rating=4))
    assert (list_rows(dataset.log), list_rows(dataset.unbiased)) == (
        [("2", "317")],
        [("2", "9", False)],
    )


def test_food_layout_reads_only_raw_interactions(write_directory, list_rows):
    content = 'user_id,recipe_id,date,rating,review\n5,7,1970-01-02,5,"A,\nb"\n6,7,2012-01-03,0,\n'
    files = {"RAW_interactions.csv": content, "RAW_recipes.csv": "x", "interactions_train.csv": "x"}
    assert list_rows(load_dataset(write_directory(files)).log) == [("5", "7", 86400)]


class FileCreatingPickle:
    """An object that creates the file `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_gbsr_layout_does_not_unpickle_file_with_unknown_checksum(write_directory, tmp_path):
    marker_path = tmp_path / "unpickled"
    with pytest.raises(ShiftrecError, match="never opened"):
        load_dataset(
            write_directory({"traindata.npy": pickle.dumps(FileCreatingPickle(marker_path))})
        )
    assert not marker_path.exists()
